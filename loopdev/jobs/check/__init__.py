"""`loopdev check`: the gate on the work in a checkout."""
