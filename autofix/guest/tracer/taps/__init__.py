"""Records dataflow: which expressions of the user's files evaluate to which values, and what each statement changes."""
