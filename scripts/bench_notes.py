#!/usr/bin/env python3
"""The time of a search over a vault of 10,000 notes, once it is indexed. Each search also looks for changed files.

The notes are made up, of 40 to 400 words whose frequencies follow Zipf's law. A request is 12 words of one note.
"""

import argparse
import json
import os
import random
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path

import interval

from loopdev.memory.vault import Vault

TARGET = 0.2  # seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--searches", type=int, default=50)
    parser.add_argument("--json", action="store_true")
    args, rng = parser.parse_args(), random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(20_000)]
    pool = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_000_000)
    with tempfile.TemporaryDirectory() as name:
        os.environ |= {"XDG_CACHE_HOME": f"{name}/cache", "XDG_STATE_HOME": f"{name}/state"}
        vault, notes = Vault.named(f"{name}/vault"), {}
        for number in range(args.notes):
            notes[path := f"{number % 100}/note {number}.md"] = rng.choices(pool, k=rng.randint(40, 400))
            Path(vault.root, path).parent.mkdir(parents=True, exist_ok=True)
            Path(vault.root, path).write_text(f"---\ntags: [made-up]\n---\n{' '.join(notes[path])}\n")
        seconds, first = [], []
        for path in rng.sample(sorted(notes), args.searches + 1):
            start = time.perf_counter()
            found = vault.search(" ".join(notes[path][:12]), "code", "project")
            seconds.append(time.perf_counter() - start)
            first.append([each.path for each in found[:1]] == [path])
    indexing, *searches = seconds
    result = {
        "notes": args.notes,
        "indexing_seconds": round(indexing, 2),
        "search_seconds": round(statistics.median(searches), 3),
        "search_seconds_interval": interval.median(searches),
        "slowest_seconds": round(max(searches), 3),
        "right_note_first": round(statistics.mean(first), 3),
        "met": max(searches) < TARGET,
    }
    print(json.dumps(result) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))
    sys.exit(not result["met"])


if __name__ == "__main__":
    main()
