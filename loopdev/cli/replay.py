"""loopdev replay"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.scorer.stop import Outcome

if TYPE_CHECKING:
    from loopdev.engine.replay import Result


def replay(run: options.Run = None, as_json: options.Json = False) -> None:
    """Reproduce a run's trees and scores, offline and for $0.

    The recorded replies are applied again, and the tests and checks really run. Exits 0 if every iteration comes
    out the same, and 1 if one does not.

    \b
    Examples:
      loopdev replay
      loopdev replay --json
    """
    from loopdev.engine import lifecycle
    from loopdev.jobs import kind_named
    from loopdev.ledger import folder as folders

    folder = folders.RunFolder.read(folders.find(options.project_root(), run))
    found = lifecycle.replay(kind_named, folder, Path.cwd())
    different = [each.number for each in found if not each.same]
    if as_json:
        compared = [
            {"number": c.number, "same": c.same, "recorded": asdict(c.then), "replayed": c.now and asdict(c.now)}
            for c in found
        ]
        replayed = {"spent_usd": 0.0, "reproduced": not different, "replayed": compared}
        output.print_json({**folder.summary().to_json(str(folder.path)), **replayed})
    else:
        rows = (
            [str(each.number), _shown(each.then), _shown(each.now), "" if each.same else "differs"] for each in found
        )
        output.table([["iteration", "recorded", "replayed", ""], *rows])
        if different:
            why = "Has the project's environment or loopdev changed, or is a test flaky?"
            output.headline(
                Outcome.FAILED, f"iteration {different[0]} did not come out the same. {why}", word="differs"
            )
        else:
            output.headline(Outcome.READY, "the same trees and scores, for $0.00", word="reproduced")
    raise typer.Exit(1 if different else 0)


def _shown(result: "Result | None") -> str:
    if result is None:
        return "not reached"
    return f"{(result.tree or 'gone')[:10]} {result.aggregate:g} {'passed' if result.gate_pass else 'not passed'}"
