"""Reports, scores, the gate and the stop rules. Pure: no I/O, no clock."""
