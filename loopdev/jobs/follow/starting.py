"""Starting to follow, or going on with the run that already does, so that nothing is bought twice under a new cap."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from loopdev import leaks
from loopdev import settings as settings_module
from loopdev.currency import ZERO, dollars
from loopdev.engine import lifecycle
from loopdev.engine.resume import Changes
from loopdev.engine.scoring import policy_of
from loopdev.errors import BadInput
from loopdev.forge.lookup import refusing
from loopdev.jobs import kind_named
from loopdev.jobs.check.job import settings_at
from loopdev.jobs.feature.request import Start, check_scope
from loopdev.jobs.follow.kind import FollowKind, is_unfinished
from loopdev.jobs.follow.request import Followed, Subject
from loopdev.jobs.recorded import came_with_a_clone
from loopdev.ledger import folder as folders
from loopdev.ledger.folder import RunFolder
from loopdev.settings import Settings
from loopdev.workspace import known_secrets, paths
from loopdev.workspace.git import Git, GitError

log = logging.getLogger(__name__)

_EACH_TIME = {"budget", "wait", "on_finish"}  # settings that a run which goes on may be given anew


def requested(
    repository: Git, followed: Followed, flags: Mapping[str, object], models: Sequence[str], allow_edit: Sequence[str]
) -> FollowKind:
    """Raises BadInput."""
    known_secrets.guard(repository)
    paths.is_within("any", allow_edit, "--allow-edit")  # which refuses a bad pattern
    with refusing(f"{followed.name} cannot be followed"):
        head, base = Subject.of(repository, followed).checked()
    settings = _settings(repository, head, base, flags)
    if settings.budget is None:
        raise BadInput(f"follow needs a cap in dollars. Type: loopdev follow {followed.name} --budget 1.00")
    policy_of(settings)
    check_scope(repository, head, settings.scope)
    is_ahead = (tip := repository.tip(followed.branch)) and not repository.contains(head, tip)
    notes = (
        (f"Your own {followed.branch} has commits that {followed.remote} lacks. They are left out.",)
        if is_ahead
        else ()
    )
    start = Start(base=head, model_flags=tuple(models), allow_edit=tuple(allow_edit), notes=notes)
    return kind_of(repository, followed, start, settings, settings.budget, Path.cwd())


def kind_of(
    repository: Git, followed: Followed, start: Start, settings: Settings, budget: Decimal, here: Path
) -> FollowKind:
    facts = {"checkout": leaks.redact(str(repository.root)), "branch": followed.branch, "target": followed.target}
    common = f"Follow {followed.url or followed.branch}", budget, settings, repository.root, start.model_flags
    return FollowKind(*common, repository, start.model_copy(update=facts), followed, here)


def run(kind: FollowKind, run_dir: Path | None = None) -> RunFolder:
    last, budget = to_continue(kind, run_dir)
    if last is None:
        return lifecycle.start(replace(kind, budget=budget), run_dir)
    log.info("Going on with run %s, which has spent %s.", last.name, dollars(last.ledger.spent))
    flags = kind.settings.model_dump(include=_EACH_TIME - {"budget"})
    changes = Changes(budget=None if budget == last.ledger.budget else budget, flags=flags)
    return lifecycle.resume(kind_named, last.path, changes, kind.here)


def to_continue(kind: FollowKind, run_dir: Path | None) -> tuple[RunFolder | None, Decimal]:
    """The earlier run that goes on, or None for a new one, and its cap. Raises BadInput.

    A watch's cap counts what the earlier watches of its pull request spent.
    """
    earlier = list(_earlier(kind))
    if running := [each for each in earlier if folders.is_running(each.path)]:
        raise BadInput(f"run {running[0].name} follows it already. Type: loopdev show --wait {running[0].name}")
    watches = [each for each in earlier if kind.followed.watch and Followed.of(each.ledger.started).watch]
    if (spent := sum((each.ledger.spent for each in watches), ZERO)) > kind.budget:
        raise BadInput(
            f"with --watch, --budget is for the pull request's whole life, and {dollars(spent)} is spent. "
            f"To add {dollars(kind.budget)}, type: --budget {spent + kind.budget:.2f}"
        )
    last = next(iter(watches or earlier), None)
    if last and run_dir is None and (watches or is_unfinished(last.ledger)) and _is_the_same(kind, last):
        budget = kind.budget - spent + last.ledger.spent if watches else kind.budget
        if budget >= last.ledger.spent:
            return last, budget
    return None, kind.budget - spent


def _settings(repository: Git, head: str, base: str, flags: Mapping[str, object]) -> Settings:
    """The checkout's, unless that holds commits of the branch: a change has no say in how it is checked."""
    with suppress(GitError):
        if not repository.contains(base, repository.text("merge-base", "HEAD", head)):
            return settings_at(repository, base, flags)
    return settings_module.load(repository.root, flags)


def _earlier(kind: FollowKind) -> Iterator[RunFolder]:
    """The runs that followed the same branch, the latest first. A queue's are its own."""
    for path in reversed(folders.listed(kind.home)):
        with suppress(BadInput):  # a damaged ledger
            started = (folder := RunFolder.read(path)).ledger.started
            if started.job == kind.name and started.task == kind.task and not started.options.get("job"):
                yield from () if came_with_a_clone(kind.repository, folder) else (folder,)


def _is_the_same(kind: FollowKind, folder: RunFolder) -> bool:
    """Whether it was asked for with the flags and settings of today."""
    try:
        old = FollowKind.from_ledger(folder, kind.here)
    except BadInput:
        return False

    def terms(each: FollowKind) -> tuple[object, ...]:
        settings = each.settings.model_dump(exclude={*_EACH_TIME, "project", "python"})
        return each.followed, each.start.model_flags, each.start.allow_edit, settings

    return terms(old) == terms(kind)
