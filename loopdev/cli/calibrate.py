"""loopdev calibrate"""

from typing import Annotated

import typer
from typer import Option

from loopdev import settings
from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.currency import ZERO, dollars
from loopdev.scorer.stop import Outcome


def calibrate(
    budget: Annotated[
        str | None, Option("--budget", metavar="USD", help="The cap, to try cheap paid models too.  [default: 0]")
    ] = None,
    named: Annotated[
        list[str] | None,
        Option("--model", metavar="MODEL", help="Try this one, such as ollama/qwen3.5:9b.  [default: all installed]"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Try your models on ten small units of code.

    The router then knows which are worth asking. It costs nothing unless you give a budget. Exits 0 if every model got
    through all the units, solved or not.

    \b
    Examples:
      loopdev calibrate
      loopdev calibrate --budget 0.50
    """
    from loopdev.maintenance.calibrate import Calibration

    # Only the flag can let it spend: a budget in the settings is meant for features.
    calibration = Calibration(settings.of({"budget": budget}, "--{flag}").budget or ZERO, settings.load(None, {}))
    models = calibration.models(named or ())
    try:
        calibration.run(models)
        outcomes = [ended.outcome for ended in calibration.stopped.values()]
        outcome = max(outcomes, key=lambda each: each.exit_code, default=Outcome.READY)
    except KeyboardInterrupt:
        outcome = Outcome.INTERRUPTED
    results, rows = [], [["model", "solved", "seconds each", "cost"]]
    for model in models:
        turns, ended = list(calibration.turns_of(model)), calibration.stopped.get(str(model))
        solved, seconds, usd = (sum(getattr(turn, name) for turn in turns) for name in ("right", "seconds", "usd"))
        figures = {"units": len(turns), "solved": solved, "seconds": round(seconds, 1), "cost_usd": round(usd, 6)}
        results.append({"model": str(model), **figures, "stopped": ended and ended.reason})
        rows.append([str(model), f"{solved} of {len(turns)}", f"{seconds / max(1, len(turns)):.0f}", f"${usd:.4f}"])
    if as_json:
        money = {"spent_usd": float(calibration.spent), "budget_usd": float(calibration.budget)}
        output.print_json({"format": 1, "outcome": outcome, **money, "models": results})
    else:
        output.table(rows, numbers_from=1)
        for name, ended in calibration.stopped.items():
            output.say(f"{name} did not finish: {ended.reason}")
        if outcome is Outcome.INTERRUPTED:
            output.say("It was interrupted. What it had measured is kept.")
        output.say(f"Spent {dollars(calibration.spent)}. The runs are in {calibration.folder}")
        output.say('To see the routing that follows, type: loopdev --dry-run --budget 2.00 "feature"')
    raise typer.Exit(outcome.exit_code)
