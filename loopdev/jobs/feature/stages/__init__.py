"""One file per stage, each with its prompt in prompts/. driver/feature.py puts them in order."""
