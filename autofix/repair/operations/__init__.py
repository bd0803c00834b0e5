"""The general operations: cut, copy, recompute, move and set an argument. Each finds its sites in the recorded flow."""
