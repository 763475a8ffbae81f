"""loopdev score"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from loopdev import settings
from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.jobs.reports.files import load_report, load_rubric
from loopdev.scorer.score import Policy
from loopdev.scorer.score import score as score_report
from loopdev.scorer.stop import verdict

SCORE_FORMAT = 1


def score(
    report: Annotated[
        Path, typer.Argument(metavar="REPORT", help="A saved report: ours or loop-engineer's, of code or prose.")
    ],
    min_score: options.MinScore = None,
    rubric: options.Rubric = None,
    json_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the JSON to this file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Score one saved report.

    Exits 0 if it passes the gate, 1 if it does not, and 3 if it lacks evidence.

    \b
    Examples:
      loopdev score report.json
      loopdev score report.json --score 95 --json
    """
    chosen = settings.load(options.project_root(), {"score": min_score})
    loaded = load_report(report, load_rubric(rubric))
    result = score_report(loaded, Policy.of(chosen.score, chosen.weights, chosen.floors))
    outcome = verdict(result)
    data = {"format": SCORE_FORMAT, "outcome": outcome, **asdict(result)}
    if json_out:
        output.write_json(json_out, data)
    if as_json:
        output.print_json(data)
    else:
        output.headline(outcome, "; ".join(result.reasons) or "the gate passed")
        output.say(f"Score     {result} (needs {result.min_score:g})" + (f", {result.band}" if result.band else ""))
        output.say("Axes      " + ", ".join(f"{axis} {value:g}" for axis, value in result.per_axis.items()))
        output.say("Findings  " + ", ".join(f"{count} {severity}" for severity, count in result.counts.items()))
    raise typer.Exit(outcome.exit_code)
