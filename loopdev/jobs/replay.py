"""A run again, offline and for nothing: the recorded replies are applied, and the checks really run."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from loopdev.engine.branch import NoBranch
from loopdev.engine.scoring import begin
from loopdev.errors import BadInput, NotVerified, OutOfBudget
from loopdev.jobs import resume
from loopdev.jobs.feature import launch, prepare
from loopdev.jobs.feature.job import FeatureJob
from loopdev.jobs.recorded import Recorded
from loopdev.jobs.workflow import launch as looping
from loopdev.jobs.workflow.job import LoopJob
from loopdev.jobs.write import again
from loopdev.jobs.write import launch as writing
from loopdev.jobs.write.job import COMPILES
from loopdev.languages.change import Change, Found, NotApplicable, ToolError
from loopdev.languages.python.checks import dependencies
from loopdev.ledger.draft import TEXT
from loopdev.ledger.events import Ended, Iterated, Stepped
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.steps import TURN
from loopdev.ledger.store import MemoryStore
from loopdev.router.consult import Asker
from loopdev.router.models import Model, Role
from loopdev.router.prices import CLAUDE
from loopdev.router.recording import Recording
from loopdev.router.routing import Route, Routes, Routing, priced
from loopdev.scorer.report import Report, State
from loopdev.settings import Settings
from loopdev.workspace.scratch import scratch_folder

log = logging.getLogger(__name__)

_REDONE = ("checks/", "quick/", "trial/", "mutant/", "commit/", "branch", "finish", "design", "plan", COMPILES, TEXT)


@dataclass(frozen=True)
class Result:
    tree: str | None
    aggregate: float
    gate_pass: bool


@dataclass(frozen=True)
class Comparison:
    """`now` is None for an iteration that the replay did not reach."""

    number: int
    then: Result
    now: Result | None

    @property
    def same(self) -> bool:
        return self.then == self.now


def replay(folder: RunFolder, here: Path) -> list[Comparison]:
    """Changes nothing in the run's folder, and no ref in the repository."""
    original, ledger = folder.ledger, _inputs_of(folder.ledger)
    again = {"write": _replay_writing, "loop": _replay_loop}.get(original.started.job, _replay_feature)
    with scratch_folder() as views:
        tree_of = again(folder, RunFolder(views, ledger), here)

    def result(each: Iterated) -> Result:
        return Result(each.tree or tree_of(each.attempt), each.score.aggregate, each.score.gate_pass)

    return [
        Comparison(number, result(then), result(now) if (now := ledger.iterations.get(number)) else None)
        for number, then in original.iterations.items()
    ]


def _replay_feature(folder: RunFolder, copy: RunFolder, here: Path) -> Callable[[str], str | None]:
    original, recorded = folder.ledger, Recorded.of(folder, here)
    repository, task = recorded.repository, original.started.task
    _check(folder)
    with prepare.opened(task, recorded.start, recorded.settings, repository, new_id(), here) as session:
        audits = partial(_audit, original.all_recorded("checks/", Report))
        session = replace(session, gate=replace(session.gate, instead={"dependencies": audits}))
        run = session.run(Recording(copy.ledger, _routing(original, recorded.settings), {}))
        job = FeatureJob(copy, run, session.start, NoBranch(repository, copy.ledger, "", run.base))
        with suppress(NotVerified, OutOfBudget):  # it has reached the end of the record
            launch.drive(job, session, resume.given(original, session))
    return lambda commit: repository.resolve(f"{commit}^{{tree}}")


def _replay_loop(folder: RunFolder, copy: RunFolder, here: Path) -> Callable[[str], str | None]:
    recorded, setup = Recorded.of(folder, here, ["loop"]), looping.Setup.of(folder.ledger.started)
    _check(folder)
    models = Asker(Recording(copy.ledger, _routing(folder.ledger, recorded.settings), {}))
    audits = partial(_audit, folder.ledger.all_recorded("checks/", Report))
    with (
        looping.opened(setup, recorded, new_id(), here, {"dependencies": audits}) as site,
        suppress(NotVerified, OutOfBudget),
    ):
        LoopJob(copy, setup.loop, setup.memory, recorded.settings, models, site).drive()
    return lambda _: None


def _replay_writing(folder: RunFolder, copy: RunFolder, here: Path) -> Callable[[str], str | None]:
    settings = again.settings_of(folder)
    _check(folder)
    router = Recording(copy.ledger, _routing(folder.ledger, settings), {})
    with suppress(NotVerified, OutOfBudget):
        writing.job_of(copy, folder.path, settings, router, None).drive()
    return lambda _: None


def _check(folder: RunFolder) -> None:
    if not folder.ledger.iterations:
        raise BadInput(
            f"that run finished no iteration, so there is nothing to replay. Type: loopdev show {folder.name}"
        )


def _inputs_of(original: Ledger) -> Ledger:
    """What came from outside: replies, a person's changes, the clock, the package index. Nothing that we worked out."""
    ledger, redone = Ledger(MemoryStore()), (*_REDONE, *[TURN] * (original.started.job == "loop"))
    for event in original.events:
        if not (isinstance(event, Iterated | Ended) or (isinstance(event, Stepped) and event.key.startswith(redone))):
            ledger.append(event)
    for number in original.iterations:
        begin(ledger, number)
    return ledger


def _routing(ledger: Ledger, settings: Settings) -> Routing:
    if (routes := ledger.recorded("routing", Routes)) is not None:
        return priced(routes, None, settings.prices)
    # Format 1 has no trial user and no table of ladders, but each request names its rung.
    rungs: dict[Role, dict[int, Model]] = {role: {} for role in Role if role is not Role.TRIAL}
    for key, each in ledger.reserved.items():
        rungs[Role(each.role)].setdefault(int(key.rpartition("#")[2].partition(".")[0]), Model.parse(each.model))
    unused = Model("claude", next(iter(CLAUDE)))
    routes = {
        role: Route(tuple(used.get(n, unused) for n in range(max(used, default=0) + 1))) for role, used in rungs.items()
    }
    return priced(routes, None, settings.prices)


def _audit(reports: Mapping[str, Report], change: Change) -> Found:
    """The advisory service is outside, and changes its mind, so its word is taken from the record."""
    report = next(
        (each for key, each in reversed([*reports.items()]) if key.split("/")[1] == change.head.tree), Report()
    )
    check = next((each for each in report.checks if each.name == "dependencies"), None)
    if check is None and not dependencies.altered(change):
        raise NotApplicable(dependencies.UNALTERED)
    if check is None or check.state is State.ERRORED:
        raise ToolError(check.detail if check else "the run never audited this tree")
    if check.state is State.NOT_APPLICABLE:
        raise NotApplicable(check.detail)
    findings = [each for each in report.findings if each.source == "dependencies"]
    return Found(findings, check.detail, critical_cves=report.critical_cves)
