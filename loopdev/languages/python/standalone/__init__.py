"""Scripts for the project's own interpreter. They import nothing of loopdev's, and run on Python 3.8."""
