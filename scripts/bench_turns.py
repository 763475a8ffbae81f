#!/usr/bin/env python3
"""A real SmolLM3-3B in turns with tools, and in single replies, with the same time for each task of HumanEval.

The tasks and their hidden tests are as in bench_coder.py. Both ways start with the same seeded reply, so a task that
this reply solves is run once, and counts for both. Run nothing else meanwhile.
"""

import argparse
import json
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import ollama
from bench_coder import Counting, Result, attempt, figures, load, read

from loopdev.router import local_server

TAG = "smollm3:q4"
# Ollama learns from `.Thinking` that the model can think, and between which tags. As in Qwen3's template, only the end
# says whether it is to think, so that the cache serves both. Given a system prompt, it thinks only if made to begin.
TEMPLATE = """\
{{- range .Messages }}{{ if eq .Role "system" }}<|im_start|>system
## Metadata

Reasoning Mode: /think

## Custom Instructions

{{ .Content }}

{{ else }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
{{ if not $.Think }}<think>

</think>
{{ else }}<think>
{{ end }}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", metavar="HumanEval.jsonl.gz", type=Path, help="from the human-eval package")
    parser.add_argument("plus", metavar="HumanEvalPlus-OriginFmt.jsonl.gz", type=Path)
    parser.add_argument("gguf", type=Path, help="SmolLM3-3B, quantized to Q4_K_M")
    parser.add_argument("--tasks", type=int, nargs="+", default=range(72, 156, 7))
    parser.add_argument(
        "--seconds", type=float, default=900, help="for each task. On two cores, one turn takes minutes"
    )
    args = parser.parse_args()
    args.tag, original, plus = TAG, read(args.original), read(args.plus)
    results: dict[str, list[Result]] = {"turns": [], "single": []}
    with local_server.private_server() as host, Counting(host) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        client = ollama.Client(host)
        files = {args.gguf.name: client.create_blob(args.gguf)}
        client.create(TAG, files=files, template=TEMPLATE, parameters={"stop": ["<|im_end|>"]})
        load(host, TAG)
        for number in args.tasks:
            task = number, original[number], plus[number]["test"], proxy, args
            turns = attempt("turns", *task)
            single = turns if turns.visible and turns.requests == 1 else attempt("single", *task)
            for way, result in (("turns", turns), ("single", single)):
                results[way].append(result)
                print(way, json.dumps(asdict(result)), file=sys.stderr, flush=True)
    print(json.dumps({way: figures(done) for way, done in results.items()}, indent=1))


if __name__ == "__main__":
    main()
