"""Cells to a script, and a report on that script back to cells."""
