"""Lets later runs skip the training before a late fault. docs/late-failures.md describes how."""
