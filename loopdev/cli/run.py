"""loopdev run"""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from loopdev import settings
from loopdev.cli import ending, options
from loopdev.errors import BadInput

log = logging.getLogger(__name__)


def run(
    context: Context,
    feature: Annotated[
        str | None, Argument(metavar='"FEATURE"', help="What to build or mend, in your own words.")
    ] = None,
    budget: options.Budget = None,
    min_score: options.MinScore = None,
    effort: Annotated[
        str | None,
        Option(
            metavar="LEVEL",
            help="minimal: no review. moderate: review and judge. maximum: also mutation.  [default: moderate]",
        ),
    ] = None,
    models: options.Models = None,
    tests: options.Tests = None,
    files: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="The files to change, in place of Locate and Plan.")
    ] = None,
    base: Annotated[str, Option(metavar="REV", help="The commit to start from.")] = "HEAD",
    include_dirty: Annotated[
        bool, Option("--include-dirty", help="Start from your uncommitted work. It becomes the branch's first commit.")
    ] = False,
    python: options.Python = None,
    max_iters: options.MaxIters = None,
    patience: options.Patience = None,
    checks: options.Checks = None,
    test_command: options.TestCommand = None,
    lenses: options.Lenses = None,
    no_merge_pr: options.NoPullRequest = False,
    wait: options.Wait = False,
    run_dir: options.RunDir = None,
    vault: options.Vault = None,
    no_memory: options.NoMemory = False,
    detach: options.Detach = False,
    dry_run: options.DryRun = False,
    reports: options.Reports = None,
    rubric: options.Rubric = None,
    dry_cost: Annotated[
        str | None, Option(metavar="USD", help="What a report without cost_usd costs.  [default: 0.01]")
    ] = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Take one feature from a sentence to a pull request.

    \b
    Examples:
      loopdev --budget 2.00 --score 90 "add a --json flag to the export command"
      loopdev --budget 0 --effort minimal --tests tests/test_slug.py --files slug.py "add slugify"
      loopdev --dry-run --budget 2.00 "add a --json flag to the export command"
      loopdev --dry-run --budget 1 --reports r1.json r2.json
    """
    flags = {"budget": budget, "score": min_score, "effort": effort, "max_iters": max_iters, "patience": patience}
    more: dict[str, object] = {"dry_cost": dry_cost, "checks": checks, "test_command": test_command, "lenses": lenses}
    more |= options.memory(vault, off=no_memory)
    home = options.project_root()
    chosen = settings.load(
        home, {**flags, **more, "python": python, "wait": wait or None, "pull_request": False if no_merge_pr else None}
    )
    if chosen.budget is None:
        raise BadInput('a run needs a cap in dollars. Type: loopdev --budget 2.00 "feature" (0 uses only local models)')
    if reports and not dry_run:
        raise BadInput("--reports needs --dry-run. Type: loopdev --dry-run --budget 1 --reports r1.json r2.json")
    if rubric and not reports:
        raise BadInput('--rubric is for prose. Type: loopdev write DRAFT "brief" --budget 2.00 --rubric NAME')
    if dry_run and not (reports or feature):
        raise BadInput('--dry-run needs a feature or --reports. Type: loopdev --dry-run --budget 2.00 "feature"')
    if reports:
        from loopdev.driver import reports as job

        ending.end_run(job.run(reports, rubric, chosen, chosen.budget, home, run_dir), as_json=as_json)

    from loopdev.cli import background
    from loopdev.driver.launch import launch
    from loopdev.driver.prepare import Order
    from loopdev.workspace.git import Git

    given = tuple(models or ()), tuple(tests or ()), tuple(files or ())
    order = Order(feature or "", chosen.budget, chosen, *given, base, run_dir, include_dirty)
    if dry_run:
        from loopdev.cli.preview import show
        from loopdev.driver.preview import preview

        show(preview(order, Git.around(Path.cwd())), as_json=as_json)
    if detach:
        background.start_run(context.obj, home, run_dir, as_json=as_json)
    if os.environ.get("CLAUDECODE"):
        log.warning("Claude Code ends a command at its time limit. With --detach, the run outlives it.")
    ending.end_run(launch(order, Git.around(Path.cwd())), as_json=as_json)
