"""Commands that look after a machine or a repository, and are no run."""
