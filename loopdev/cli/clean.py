"""loopdev clean"""

from pathlib import Path
from typing import Annotated

from typer import Option

from loopdev.cli import options
from loopdev.cli.display import output


def clean(
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove leftover worktrees, merged branches and snapshots.

    Unmerged work, a worktree that was edited, and every run's folder stay.

    \b
    Examples:
      loopdev clean --dry-run
      loopdev clean
    """
    from loopdev.jobs.feature import fate
    from loopdev.maintenance.cleanup import leftovers
    from loopdev.workspace.git import Git

    repository = Git.around(Path.cwd())
    found = list(leftovers(repository))
    if not dry_run:
        fate.teach_router(repository)
    for each in found:
        if each.remove and not dry_run:
            each.remove()
    if as_json:
        items = [{"name": each.name, "why": each.why, "removed": bool(each.remove) and not dry_run} for each in found]
        output.print_json({"format": 1, "items": items})
        return
    for each in found:
        output.say(f"{'kept' if not each.remove else 'would remove' if dry_run else 'removed'} {each.name}: {each.why}")
    if not any(each.remove for each in found):
        output.say("There is nothing to remove.")
