"""Reading source: positions, def-use and slices."""
