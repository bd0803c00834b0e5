"""Measures of the tool."""
