"""loopdev --dry-run "feature" """

from typing import NoReturn

import typer

from loopdev.cli.display import output
from loopdev.cli.display.output import say
from loopdev.currency import dollars
from loopdev.engine import preflight
from loopdev.engine.dry_run import Preview
from loopdev.ledger.summary import RESULT_FORMAT
from loopdev.scorer.stop import Outcome


def show(seen: Preview, *, as_json: bool) -> NoReturn:
    if as_json:
        output.print_json(_to_json(seen))
        raise typer.Exit
    for number, request in enumerate(seen.requests, 1):
        say(f"---- prompt {number}: {request.role}, to {request.model} ----\n{request.prompt}\n")
    output.headline(Outcome.PLANNED, "a dry run: no model was called, and nothing was spent")
    for line in preflight.routing_lines(seen.routing, seen.budget):
        say(line)
    say("The first requests, each with the most that it can cost:")
    rows = (
        [each.role, each.model, f"{len(each.prompt.encode()):,} bytes", f"${each.usd:.4f}"] for each in seen.requests
    )
    output.table(list(rows), indent="  ", numbers_from=2)
    say(f"The worst case of the whole run is {dollars(seen.worst_case)}.")
    for note in seen.notes:
        say(f"Note    {note}")
    say("Next    the same command without --dry-run")
    raise typer.Exit


def _to_json(seen: Preview) -> dict[str, object]:
    return {
        "format": RESULT_FORMAT,
        "outcome": Outcome.PLANNED,
        "iterations": 0,
        "spent_usd": 0.0,
        "budget_usd": float(seen.budget),
        **dict.fromkeys(("branch", "run_dir", "score")),
        "expected_usd": float(seen.routing.expected),
        "worst_case_usd": float(seen.worst_case),
        "routing": {role: list(map(str, route.ladder)) for role, route in seen.routing.routes.items()},
        "prompts": [
            {"role": each.role, "model": each.model, "worst_case_usd": float(each.usd), "prompt": each.prompt}
            for each in seen.requests
        ],
        "notes": seen.notes,
    }
