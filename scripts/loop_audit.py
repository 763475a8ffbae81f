#!/usr/bin/env python3
"""loop_audit.py REPORT [--min-score N] [--json-out FILE]: loop-engineer's scorer, which is `loopdev score --json`."""

import sys

from loopdev.cli import main

if __name__ == "__main__":
    main(["score", "--json", *sys.argv[1:]])
