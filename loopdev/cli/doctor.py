"""loopdev doctor"""

from dataclasses import asdict
from pathlib import Path

import typer

from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.wording import counted


def doctor(as_json: options.Json = False) -> None:
    """Check the models, tools, sandbox and project, for $0.

    Each problem comes with the command that fixes it. Exits 1 if a run could not start.

    \b
    Examples:
      loopdev doctor
    """
    from loopdev.maintenance.doctor import examine

    found = []
    for each in examine(options.project_root(), Path.cwd()):
        found.append(each)
        if not as_json:
            colour = {"ok": "green", "warning": "yellow", "problem": "red"}[each.state]
            output.marked(f"{each.state:<8}", colour, f"{each.name:<9}{each.detail}")
            if each.fix:
                output.say(f"{'':17}type: {each.fix}")
    problems = sum(each.state == "problem" for each in found)
    if as_json:
        output.print_json({"format": 1, "ok": not problems, "checks": list(map(asdict, found))})
    else:
        ready = 'A run can start. Type: loopdev --budget 2.00 "feature"'
        output.say(f"\n{counted(problems, 'problem')} would stop a run." if problems else f"\n{ready}")
    raise typer.Exit(1 if problems else 0)
