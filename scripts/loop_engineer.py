#!/usr/bin/env python3
"""loop-engineer's driver, which is `loopdev run`: `--loop` means a live run, and `--feature` gives the feature."""

import argparse

from loopdev.cli import main

if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--loop", action="store_true")
    parser.add_argument("--feature")
    theirs, ours = parser.parse_known_args()
    main(["run", *ours, *(["--", theirs.feature] if theirs.feature else [])])
