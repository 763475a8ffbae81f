"""Drafts and their sources: reading them, cutting them into sections, and compiling them."""
