"""A run's only state: append-only events, the money that they book, and the views rendered from them."""
