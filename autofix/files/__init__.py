"""Diffs, positions across edits, and writing to the user's files."""
