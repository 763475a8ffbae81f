"""loopdev run"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopdev import settings
from loopdev.cli import options, output
from loopdev.errors import BadInput


def run(
    feature: Annotated[
        str | None, Argument(metavar='"FEATURE"', help="What to build or mend, in your own words.")
    ] = None,
    budget: Annotated[str | None, Option(metavar="USD", help="The hard cap. 0 uses only local models.")] = None,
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
    max_iters: Annotated[str | None, Option(metavar="N", help="The most iterations.  [default: 10]")] = None,
    patience: Annotated[
        str | None, Option(metavar="N", help="Stop after this many without progress.  [default: 2]")
    ] = None,
    checks: options.Checks = None,
    test_command: options.TestCommand = None,
    lenses: options.Lenses = None,
    no_merge_pr: Annotated[
        bool, Option("--no-merge-pr", help="Stop at the local branch, with no word of pushing it.")
    ] = False,
    run_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder.  [default: .loopdev/runs/ID]")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Run the loop over --reports, offline.")] = False,
    reports: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Saved reports, one for each iteration.")
    ] = None,
    dry_cost: Annotated[
        str | None, Option(metavar="USD", help="What a report without cost_usd costs.  [default: 0.01]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Take one feature from a sentence to a tested, reviewed branch.

    \b
    Examples:
      loopdev --budget 2.00 --score 90 "add a --json flag to the export command"
      loopdev --budget 0 --effort minimal --tests tests/test_slug.py --files slug.py "add slugify"
      loopdev --dry-run --budget 1 --reports r1.json r2.json
    """
    flags = {"budget": budget, "score": min_score, "effort": effort, "max_iters": max_iters, "patience": patience}
    more = {"dry_cost": dry_cost, "checks": checks, "test_command": test_command, "lenses": lenses}
    home = project_root()
    chosen = settings.load(home, {**flags, **more})
    if chosen.budget is None:
        raise BadInput('a run needs a cap in dollars. Type: loopdev --budget 2.00 "feature" (0 uses only local models)')
    if dry_run != bool(reports):
        raise BadInput(
            "--dry-run and --reports go together. Type: loopdev --dry-run --budget 1 --reports r1.json r2.json"
        )
    if reports:
        from loopdev.driver import reports as job

        output.end_run(job.run(reports, chosen, chosen.budget, home, run_dir), as_json=as_json)

    from loopdev.driver.launch import Order, launch
    from loopdev.workspace.git import Git

    order = Order(
        feature or "",
        chosen.budget,
        chosen,
        tuple(models or ()),
        tuple(tests or ()),
        tuple(files or ()),
        base,
        run_dir,
        no_merge_pr,
    )
    output.end_run(launch(order, Git.around(Path.cwd())), as_json=as_json)


def project_root() -> Path:
    """The checkout around the current folder, or else that folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
