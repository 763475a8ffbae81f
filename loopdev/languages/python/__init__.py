"""Python, with pytest, ruff and mypy."""
