"""Plants faults in healthy programs, and counts how many autofix repairs rightly."""
