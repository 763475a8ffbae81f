"""Going on with a run: the driver starts again from the top, and the ledger answers for all that was done."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

from loopdev import leaks
from loopdev.engine import preflight
from loopdev.engine.person import NOBODY, Decided, Person
from loopdev.engine.queue_hooks import ALONE, Shared
from loopdev.engine.scoring import limits_of
from loopdev.errors import BadInput
from loopdev.forge.client import Remote
from loopdev.jobs.feature import launch, prepare
from loopdev.jobs.feature.job import roles_for
from loopdev.jobs.feature.prepare import Session
from loopdev.jobs.feature.request import check_note
from loopdev.jobs.feature.stages import publish
from loopdev.jobs.recorded import Recorded, with_todays
from loopdev.jobs.understand import launch as understanding
from loopdev.jobs.workflow import launch as looping
from loopdev.jobs.write import again, request
from loopdev.jobs.write import launch as writing
from loopdev.languages.change import Frozen
from loopdev.ledger.draft import Setup
from loopdev.ledger.events import Resumed
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.ledger import CannotRecord, Ledger
from loopdev.money import dollars
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Backend
from loopdev.router.models import Role
from loopdev.router.routing import Routes, Routing, priced
from loopdev.scorer.report import Report, State
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings
from loopdev.workspace import sandbox
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)

_Routed = tuple[Routing, dict[str, Backend]]
STUCK = (Outcome.PLATEAU, Outcome.MAX_ITERS, Outcome.SECURITY_REGRESSION)


@dataclass(frozen=True)
class Changes:
    """What a person may change about a run. `budget` is the new total."""

    budget: Decimal | None = None
    note: str = ""
    max_iters: int | None = None
    flags: Mapping[str, object] = field(default_factory=dict)  # settings, for this time only
    approve: bool = False
    person: Person = NOBODY
    remote: str | None = None

    def applied_to(self, settings: Settings) -> Settings:
        return settings.model_copy(update={key: value for key, value in self.flags.items() if value is not None})


def resume(path: Path, changes: Changes, here: Path, shared: Shared = ALONE) -> RunFolder:
    """Raises BadInput before anything is spent. A run with nothing left to do is returned as it is."""
    with RunFolder.hold(path, shared.store) as folder:
        job = folder.ledger.started.job
        others = {"write": _resume_writing, "loop": _resume_loop, "understand": _resume_understanding}
        others.get(job, partial(_resume_feature, shared=shared))(folder, changes, here)
    return folder


def _resume_feature(folder: RunFolder, changes: Changes, here: Path, shared: Shared) -> None:
    ledger, recorded = folder.ledger, Recorded.of(folder, here, foreign=shared.foreign)
    if _is_done(folder, recorded, changes):
        return
    settings, start = changes.applied_to(recorded.settings), recorded.start
    if start.job and shared is ALONE and not (ledger.ended and ledger.ended.outcome is Outcome.READY):
        raise BadInput(f"that run is a job, and its queue holds its money. Type: loopdev queue retry {start.job}")
    roles = roles_for(settings.effort, start) - ({Role.TRIAL} if ledger.started.format < 3 else set())
    routing, available = _routing(ledger, changes, settings, partial(preflight.route, roles, start.model_flags))
    notes = (*start.notes, *_since(ledger, recorded), *_moved(recorded))
    start = start.model_copy(update={"notes": notes, "remote": changes.remote or start.remote})
    with prepare.opened(ledger.started.task, start, settings, recorded.repository, ledger.started.run, here) as session:
        frozen = given(ledger, session)
        publish.check_possible(session)
        waiting = ledger.ended and ledger.ended.outcome is Outcome.NEEDS_INPUT
        decision = (changes.note.strip() or ("" if changes.approve else None)) if waiting else None
        _begin(ledger, changes, settings, routing)
        launch.carry_out(session, folder, routing, available, frozen, Decided(decision, changes.person), shared)


def _resume_writing(folder: RunFolder, changes: Changes, here: Path) -> None:
    if _is_ready(ledger := folder.ledger, changes, 'loopdev write DRAFT "brief" --budget USD'):
        return
    settings = changes.applied_to(again.settings_of(folder))
    if not Setup.of(ledger.started).not_compiled:
        sandbox.required(settings)
    routing, available = _routing(
        ledger, changes, settings, partial(request.route, Setup.of(ledger.started).model_flags)
    )
    _begin(ledger, changes, settings, routing)
    writing.carry_out(folder, settings, routing, available)


def _resume_loop(folder: RunFolder, changes: Changes, here: Path) -> None:
    if _is_ready(ledger := folder.ledger, changes, f"loopdev loop run {ledger.started.task}"):
        return
    recorded, setup = Recorded.of(folder, here, ["loop"]), looping.Setup.of(ledger.started)
    start = recorded.start.model_copy(update={"notes": (*recorded.start.notes, *_since(ledger, recorded))})
    recorded = Recorded(recorded.repository, start, changes.applied_to(recorded.settings))
    afresh = partial(preflight.route, setup.loop.seats, start.model_flags)
    routing, available = _routing(ledger, changes, recorded.settings, afresh)
    with looping.opened(setup, recorded, ledger.started.run, here) as site:
        _begin(ledger, changes, recorded.settings, routing)
        looping.carry_out(folder, recorded, site, routing, available)


def _resume_understanding(folder: RunFolder, changes: Changes, here: Path) -> None:
    if _is_ready(ledger := folder.ledger, changes, 'loopdev understand "task" --answers FILE'):
        return
    settings, flags = changes.applied_to(with_todays({})), understanding.Setup.of(ledger.started).model_flags
    routing, available = _routing(ledger, changes, settings, partial(preflight.route, understanding.ROLES, flags))
    _begin(ledger, changes, settings, routing)
    understanding.carry_out(folder, settings, routing, available, here, changes.person)


def _is_ready(ledger: Ledger, changes: Changes, further: str) -> bool:
    if not ledger.ended or ledger.ended.outcome.exit_code:
        return False
    if changes.note:
        raise BadInput(f"that run is {ledger.ended.outcome}. To take it further, type: {further}")
    log.warning("Run %s has nothing left to do.", ledger.started.run)
    return True


def _begin(ledger: Ledger, changes: Changes, settings: Settings, routing: Routing) -> None:
    preflight.announce(routing, ledger.budget if changes.budget is None else changes.budget)
    try:
        ledger.append(_resumed(ledger, changes, settings))
    except CannotRecord as error:
        raise BadInput(f"{error}.") from None


def given(ledger: Ledger, session: Session) -> Frozen:
    """The user's tests as they were when the run began, whatever their checkout holds now."""
    frozen = ledger.recorded("given", Frozen)
    if frozen is None or (session.start.tests_from and not session.repository.has(frozen.tree)):
        return prepare.given_tests(session)
    if not session.repository.has(frozen.tree):
        raise BadInput("the tests that the run was given are no longer in the repository. Start a new run.")
    prepare.check_testable(session)
    return frozen


def _is_done(folder: RunFolder, recorded: Recorded, changes: Changes) -> bool:
    """A ready run goes on only to try its pull request again."""
    ended, repository = folder.ledger.ended, recorded.repository
    if ended is None or ended.outcome is not Outcome.READY:
        return _is_ready(folder.ledger, changes, ended.next_command if ended else "")
    if changes.note:
        raise BadInput('that run is ready. To take it further, type: loopdev --continue --budget USD "what"')
    settings = changes.applied_to(recorded.settings)
    wanted = (settings.push and (settings.pull_request or not ended.pushed)) or (
        settings.pull_request and Remote.of(repository, None)
    )
    untouched = ended.branch and repository.tip(ended.branch) == ended.commit and not folder.summary().merged
    return not (wanted and untouched and not ended.pull_request) and _is_ready(folder.ledger, changes, "")


def _check(changes: Changes, ledger: Ledger) -> None:
    if changes.budget is not None and changes.budget < ledger.spent:
        raise BadInput(
            f"--budget is the run's total, and {dollars(ledger.spent)} is spent. "
            f"To add {dollars(changes.budget)}, type: --budget {ledger.spent + changes.budget:.2f}"
        )
    if changes.approve and not (ledger.ended and ledger.ended.outcome is Outcome.NEEDS_INPUT):
        raise BadInput("that run waits for no approval. Resume it without --approve.")
    if changes.approve and changes.note:
        raise BadInput("--note asks for a change, so it cannot go with --approve.")
    check_note(changes.note)


def _routing(
    ledger: Ledger, changes: Changes, settings: Settings, afresh: Callable[[Settings, Decimal], _Routed]
) -> _Routed:
    """The ladders that the run began with, since its requests are named after their rungs. Prices are today's."""
    _check(changes, ledger)
    if (routes := ledger.recorded("routing", Routes)) is None:
        return afresh(settings, ledger.started.budget_usd)
    available = backends(settings)
    return priced(routes, available, settings.prices), available


def _since(ledger: Ledger, recorded: Recorded) -> Iterator[str]:
    """What somebody did while the run was stopped. A worktree that it left is taken away, and any edit in it kept."""
    repository, run = recorded.repository, ledger.started.run
    for worktree in (each for each in Worktree.left_behind(repository) if each.root.parent.name.startswith(run)):
        if worktree.holds_own_work():
            repository.new_branch(
                f"loopdev/{run}-edited", worktree.saved("Edits found in the worktree of a stopped run")
            )
        worktree.remove(repository)
    for branch in repository.text("branch", "--list", "--format=%(refname:short)", f"loopdev/{run}-edited*").split():
        yield f"The worktree was edited while the run was stopped. It goes on without the edit, kept on {branch}."


def _moved(recorded: Recorded) -> Iterator[str]:
    repository, start = recorded.repository, recorded.start
    tip = repository.tip(start.target) if start.target else None
    if tip and not repository.contains(start.base, tip):
        yield f"{start.target} has moved. The run goes on from {start.base[:10]}, and `merge` checks the two together."


def _resumed(ledger: Ledger, changes: Changes, settings: Settings) -> Resumed:
    """Advice gives a stuck run as many more iterations as its patience, and so does a higher --max-iters."""
    done, limits = max(ledger.iterations, default=0), limits_of(settings, ledger)
    stuck = ledger.ended is not None and ledger.ended.outcome in STUCK
    most = changes.max_iters or max(limits.max_iters, done + limits.patience if stuck and changes.note else 0)
    fresh = bool(changes.note) or (stuck and most > max(done, limits.max_iters))
    return Resumed(
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        budget_usd=changes.budget,
        note=leaks.redact(changes.note.strip()),
        max_iters=most,
        since=done if fresh else limits.since,
        again=tuple(_could_not_run(ledger)),
    )


def _could_not_run(ledger: Ledger) -> Iterator[str]:
    """The checks that only a broken tool or service kept from a verdict."""
    for key, report in ledger.all_recorded("checks/", Report).items():
        if not report.tests.red and any(check.state is State.ERRORED for check in report.checks):
            yield key
