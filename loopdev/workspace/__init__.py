"""The files that a run works on: git, processes, edits and the repository map."""
