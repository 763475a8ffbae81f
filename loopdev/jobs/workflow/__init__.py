"""Loops that users define, in LoopFlow's format, as a job for the one loop."""
