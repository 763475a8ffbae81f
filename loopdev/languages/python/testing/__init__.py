"""Running, naming and judging pytest and unittest tests."""
