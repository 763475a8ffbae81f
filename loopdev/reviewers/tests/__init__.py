"""Running a project's tests, and deciding what their results say about a change."""
