"""Source rewrites: a position in, edits or a reason to decline out. No torch and no I/O."""
