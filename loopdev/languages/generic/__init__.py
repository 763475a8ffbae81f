"""Any other language: its files are edited as text, and its tests run through `--test-command`."""
