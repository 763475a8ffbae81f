"""loopdev understand"""

import os
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopdev import settings
from loopdev.cli import options
from loopdev.cli.display.questions import Terminal
from loopdev.errors import BadInput


def understand(
    task: Annotated[str | None, Argument(metavar='"TASK"', help="What you want done, in your own words.")] = None,
    context: options.Context = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Your answers to an earlier round, in place of a terminal.")
    ] = None,
    prompt_file: options.PromptFile = None,
    budget: Annotated[
        str | None, Option(metavar="USD", help="The hard cap. 0 uses only local models.  [default: 1.00]")
    ] = None,
    models: options.Models = None,
    out: Annotated[Path, Option("--out", "--output", metavar="FILE", help="Where to write.")] = Path(
        "SHARED_UNDERSTANDING.md"
    ),
    force: Annotated[bool, Option("--force", help="Replace that file if it is there.")] = False,
    no_questions: options.NoQuestions = False,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Find a task's gaps and contradictions, and agree on it.

    It asks on the terminal. What nobody answers is written down as an assumption.

    \b
    Examples:
      loopdev understand "let a tab be split" --context notes.md ticket.txt
    """
    from loopdev.cli.launch import launch
    from loopdev.jobs.understand.kind import UnderstandKind

    chosen = settings.load(home := options.project_root(), {"budget": budget})
    if os.path.lexists(out) and not force:
        raise BadInput(f"{out} exists, and is left as it is. To replace it add --force, or name another with --out.")
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise BadInput(f"--out: {out} is not a file in a folder that exists.")
    kind = UnderstandKind.of(
        options.task(task, prompt_file),
        [answers] if answers else [],
        context or (),
        budget=Decimal(1) if chosen.budget is None else chosen.budget,
        settings=chosen,
        models=models or (),
        home=home,
        person=Terminal(questions=chosen.questions and not (no_questions or answers), waits=True),
        out=out.absolute(),
    )
    launch(kind, as_json=as_json)
