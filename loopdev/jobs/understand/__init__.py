"""Agreeing on a task before any work, as a job for the one loop."""
