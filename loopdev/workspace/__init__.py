"""The files that a run works on: git, worktrees, the sandbox and processes."""
