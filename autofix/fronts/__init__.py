"""The ways in, each thin over the one engine."""
