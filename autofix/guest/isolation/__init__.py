"""The part of the sandbox that runs in the user's interpreter: standard library only, Python 3.8 syntax."""
