"""Counts what happens to every gradient and parameter. The host reads the faults that raise no error from that."""
