"""The authoring loop: prose as a job for the one loop."""
