"""Runs a notebook's cells as a script. These files are loaded by path."""
