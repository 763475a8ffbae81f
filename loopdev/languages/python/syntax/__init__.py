"""Outlines of Python files, and merging a reply into one by name."""
