"""The one loop, the jobs that run in it, and the stages of the feature pipeline."""
