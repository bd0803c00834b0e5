"""Starts runs and reads what they showed: the sandbox's host side, the runner and trace files."""
