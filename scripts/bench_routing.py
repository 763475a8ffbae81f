#!/usr/bin/env python3
"""Replay recorded outcomes through the router's policy. Each task's ladder is chosen from other tasks only.

TABLE is a CSV with the columns task, model, resolved and cost_usd. With gate_pass, that says whether the checks
accepted the answer; without it they are exact. Only the tasks that every model tried are scored.
"""

import argparse
import csv
import json
import sys
from collections import Counter
from pathlib import Path

import interval
import numpy as np

from loopdev.router import policy
from loopdev.router.evidence import Episode, Turn

COLUMNS = ("task", "model", "resolved", "cost_usd")
MAX_FOLDS = 1000  # with no more tasks than this, each is a fold of its own


def read(path: Path) -> list[Episode]:
    tasks: dict[str, dict[str, Turn]] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        reader = csv.DictReader(file, delimiter=delimiter, skipinitialspace=True)
        reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
        if missing := [name for name in COLUMNS if name not in reader.fieldnames]:
            raise ValueError(f"it has no column {missing[0]}. It needs {', '.join(COLUMNS)} in its first line")
        for row in reader:
            if None in row:
                raise ValueError(f"line {reader.line_num} has more cells than there are columns")
            cells = {name: (value or "").strip() for name, value in row.items()}
            if not any(cells.values()):
                continue
            if not cells["task"] or not cells["model"] or cells["model"] in tasks.setdefault(cells["task"], {}):
                raise ValueError(f"line {reader.line_num} lacks its task or model, or repeats an earlier pair")
            right, accepted = (cells.get(name) or cells["resolved"] for name in ("resolved", "gate_pass"))
            outcomes = {"right": right.removesuffix(".0"), "accepted": accepted.removesuffix(".0")}
            try:
                turn = Turn.model_validate({"model": cells["model"], "usd": cells["cost_usd"], **outcomes})
            except ValueError:
                raise ValueError(
                    f"line {reader.line_num} needs 0 or 1 for an outcome, and a number for a cost"
                ) from None
            tasks[cells["task"]][turn.model] = turn
    return [Episode(role="code", turns=tuple(turns.values())) for turns in tasks.values()]


def rungs(table: policy.Table) -> list[str]:
    """Cheapest first, up to the model that solves most."""
    known = {model: table.rung(model) for model in table.models}
    ordered = sorted(known, key=lambda model: known[model].usd)
    return ordered[: ordered.index(max(ordered, key=lambda model: known[model].chance)) + 1]


def replay(episodes: list[Episode]) -> dict[str, object]:
    models = sorted({turn.model for episode in episodes for turn in episode.turns})
    table = policy.Table.of(models, episodes, [1] * len(episodes))
    scored = [row for row, episode in enumerate(episodes) if len(episode.turns) == len(models)]
    if len(scored) < 2:
        raise ValueError("it needs at least two tasks that every model tried")
    folds, ladders = np.arange(len(episodes)) % MAX_FOLDS, {}
    for fold in set(folds[scored]):
        others = table.without(folds == fold)
        ladders[fold] = policy.choose(others, rungs(others), {}, hourly_usd=0)
    solved, costs = [], []
    for row in scored:
        turns = {turn.model: turn for turn in episodes[row].turns}
        ladder = [turns[model] for model in ladders[folds[row]]]
        asked = next((ladder[: n + 1] for n, turn in enumerate(ladder) if turn.accepted), ladder)
        solved.append(float(asked[-1].right))
        costs.append(sum(turn.usd for turn in asked))
    top = rungs(table)[-1]
    top_costs = list(table.usd[scored, models.index(top)])
    return {
        "tasks": len(scored),
        "solve_rate": float(np.mean(solved)),
        "solve_rate_interval": interval.mean(solved),
        "cost_per_task": float(np.mean(costs)),
        "cost_per_task_interval": interval.mean(costs),
        "top_model": top,
        "top_solve_rate": float(table.right[scored, models.index(top)].mean()),
        "top_cost_per_task": float(np.mean(top_costs)),
        "cost_share": float(sum(costs) / sum(top_costs)) if sum(top_costs) else None,
        "cost_share_interval": interval.ratio(costs, top_costs),
        "ladders": Counter(" > ".join(ladders[folds[row]]) for row in scored),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    try:
        result = replay(read(args.table))
    except (OSError, ValueError, csv.Error) as error:
        print(f"{args.table}: {error}", file=sys.stderr)
        sys.exit(2)
    print(json.dumps(result) if args.json else "\n".join(f"{key}: {json.dumps(v)}" for key, v in result.items()))


if __name__ == "__main__":
    main()
