"""Which model answers which role, what that may cost, and the request itself: reserve, call, settle."""
