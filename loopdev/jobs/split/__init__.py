"""Cutting one large goal into jobs for the queue."""
