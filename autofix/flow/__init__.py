"""What the runs show of a fault: where values go, and whose gradient each step uses. No source text."""
