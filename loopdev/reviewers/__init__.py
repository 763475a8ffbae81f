"""The checks: each looks at one change, and says what it found or why it could not look."""
