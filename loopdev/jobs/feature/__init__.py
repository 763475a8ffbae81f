"""A feature run: from a sentence to a reviewed branch."""
