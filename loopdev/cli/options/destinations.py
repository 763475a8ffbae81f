"""What `loopdev run` does about workspaces and remotes, with a feature or without one."""

import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import typer

from loopdev.cli.display import ending, output
from loopdev.errors import BadInput, NotVerified
from loopdev.scorer.stop import Outcome


@contextmanager
def entered(name: str | None, source: str | None, *, create: bool, for_good: bool) -> Iterator[Path | None]:
    """The workspace, if one was asked for."""
    if name is None and source is None:
        yield None
        return
    from loopdev.languages.python.environment import new_project

    root = new_project.place(Path.cwd(), "default" if name is None else name)
    if not (create or root.exists()):
        raise BadInput(f'there is no workspace {root}. Type: loopdev --workspace {name} --budget 2.00 "feature"')
    with tempfile.TemporaryDirectory() as scratch:
        new_project.make(root := root if for_good or root.exists() else Path(scratch, root.name), source)
        yield root.resolve()


def announce(root: Path, *, as_json: bool) -> NoReturn:
    command = shlex.join(["loopdev", "--workspace", root.name, "--budget", "2.00", "feature"])
    if as_json:
        output.print_json({"format": 1, "workspace": str(root), "next_command": command})
    else:
        output.say(f"The workspace is {root}\nNext    {command}")
    raise typer.Exit


def publish(
    here: Path, branch: str | None, gitlab: str | None, flags: Mapping[str, object], *, as_json: bool
) -> NoReturn:
    """The last run's branch. Here publishing is all that was asked for, so its failure is the command's."""
    from loopdev.engine import lifecycle
    from loopdev.engine.resume import Changes
    from loopdev.jobs import kind_named
    from loopdev.jobs.feature import source as sources
    from loopdev.workspace.git import Git

    last = sources.last_run(repository := Git.around(here), branch)
    if not last.ledger.ended or last.ledger.ended.outcome is not Outcome.READY:
        raise BadInput(f"only a ready run is published, and the last is not. Type: loopdev show {last.name}")
    remote = None if gitlab is None else sources.gitlab_remote(repository, gitlab, None)
    ended = (folder := lifecycle.resume(kind_named, last.path, Changes(flags=flags, remote=remote), here)).ledger.ended
    if ended and not (ended.pull_request or (ended.pushed and not flags["pull_request"])):
        moved = repository.tip(ended.branch or "") != ended.commit or folder.summary().merged
        why = f"{ended.branch} has changed or been merged since its run." if moved else "\n".join(ended.notes)
        raise NotVerified(f"it was not published. {why}")
    ending.end_run(folder, as_json=as_json)
