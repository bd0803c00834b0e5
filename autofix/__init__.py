"""Finds the cause of a PyTorch autograd error, repairs the source and checks the repair."""
