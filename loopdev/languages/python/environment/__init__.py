"""A Python project's interpreter, layout and packages."""
