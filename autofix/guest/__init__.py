"""Runs in the user's interpreter and decides nothing. Only the standard library and torch, in Python 3.8 syntax."""
