"""The gate's checks of Python code, and the repairs that cost nothing."""
