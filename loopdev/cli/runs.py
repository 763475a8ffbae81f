"""loopdev runs"""

from datetime import datetime
from typing import Any

from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.errors import BadInput
from loopdev.scorer.score import with_verdict


def runs(as_json: options.Json = False) -> None:
    """List this project's runs, the latest last.

    \b
    Examples:
      loopdev runs
      loopdev runs --json
    """
    from loopdev.cli.show import status
    from loopdev.ledger import folder as folders

    found: list[dict[str, Any]] = []
    for path in folders.listed(options.project_root()):
        try:
            found.append(status(path)[1])
        except BadInput as error:
            found.append({"run": path.name, "run_dir": str(path), "outcome": None, "error": str(error)})
    if as_json:
        output.print_json({"format": 1, "runs": found})
    elif found:
        output.table([["run", "begun", "outcome", "score", "spent", "task"], *map(_row, found)])
    else:
        output.say('There is no run here yet. To start one, type: loopdev --budget 2.00 "feature"')


def _row(run: dict[str, Any]) -> list[str]:
    if "error" in run:
        return [run["run"], "", "unreadable", "", "", run["error"].partition(": ")[2][:60]]
    return [
        run["run"],
        f"{datetime.fromisoformat(run['started']).astimezone():%b %d %H:%M}",
        "running" if run["running"] else "merged" if run["merged_into"] else run["outcome"],
        with_verdict(run["score"]["aggregate"], passed=run["score"]["gate_pass"]) if run["score"] else "",
        f"${run['spent_usd']:.2f}",
        output.shortened(run["task"]),
    ]
