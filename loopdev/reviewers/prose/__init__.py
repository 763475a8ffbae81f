"""The checks of prose: mechanical floors, and then an evaluator."""
