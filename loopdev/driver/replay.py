"""A run again, offline and for nothing: the recorded replies are applied, and the checks really run."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from loopdev.driver import launch, prepare, resume
from loopdev.driver.feature import FeatureJob
from loopdev.driver.recorded import Recorded
from loopdev.driver.stages.branch import NoBranch
from loopdev.errors import BadInput, NotVerified, OutOfBudget
from loopdev.ledger.events import Ended, Iterated, Stepped
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore
from loopdev.reviewers import dependencies
from loopdev.reviewers.interface import Change, Found, NotApplicable, ToolError
from loopdev.router.models import Model, Role
from loopdev.router.prices import CLAUDE
from loopdev.router.recording import Recording
from loopdev.router.routing import Route, Routes, Routing, priced
from loopdev.scorer.report import Report, State
from loopdev.workspace.git import Git
from loopdev.workspace.project import scratch_folder

log = logging.getLogger(__name__)

_REDONE = ("checks/", "quick/", "trial/", "mutant/", "commit/", "branch", "finish", "design", "plan")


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
    original, recorded = folder.ledger, Recorded.of(folder, here)
    repository, task = recorded.repository, original.started.task
    if not original.iterations:
        raise BadInput(
            f"that run finished no iteration, so there is nothing to replay. Type: loopdev show {folder.name}"
        )
    ledger = _inputs_of(original)
    with (
        prepare.opened(task, recorded.start, recorded.settings, repository, new_id(), here) as bench,
        scratch_folder() as views,
    ):
        audits = partial(_audit, original.all_recorded("checks/", Report))
        bench = replace(bench, gate=replace(bench.gate, instead={"dependencies": audits}))
        run = bench.run(Recording(ledger, _routing(original, recorded), {}))
        job = FeatureJob(RunFolder(views, ledger), run, bench.start.files, NoBranch(repository, ledger, task, run.base))
        with suppress(NotVerified, OutOfBudget):  # it has reached the end of the record
            launch.drive(job, bench, resume.given(original, bench))
    return [
        Comparison(
            number,
            _result(repository, then),
            _result(repository, now) if (now := ledger.iterations.get(number)) else None,
        )
        for number, then in original.iterations.items()
    ]


def _inputs_of(original: Ledger) -> Ledger:
    """What came from outside: replies, a person's changes, the clock, the package index. Nothing that we worked out."""
    ledger = Ledger(MemoryStore())
    for event in original.events:
        if not (isinstance(event, Iterated | Ended) or (isinstance(event, Stepped) and event.key.startswith(_REDONE))):
            ledger.append(event)
    for number in original.iterations:
        ledger.step(f"began/{number}", lambda: True, bool)
    return ledger


def _routing(ledger: Ledger, recorded: Recorded) -> Routing:
    if routes := ledger.recorded("routing", Routes):
        return priced(routes, None, recorded.settings.prices)
    # Format 1 has no table of ladders, but each request names its rung.
    rungs: dict[Role, dict[int, Model]] = {role: {} for role in Role}
    for key, each in ledger.reserved.items():
        rungs[Role(each.role)].setdefault(int(key.rpartition("#")[2].partition(".")[0]), Model.parse(each.model))
    unused = Model("claude", next(iter(CLAUDE)))
    routes = {
        role: Route(tuple(used.get(n, unused) for n in range(max(used, default=0) + 1))) for role, used in rungs.items()
    }
    return priced(routes, None, recorded.settings.prices)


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


def _result(repository: Git, iteration: Iterated) -> Result:
    tree = iteration.tree or repository.resolve(f"{iteration.attempt}^{{tree}}")
    return Result(tree, iteration.score.aggregate, iteration.score.gate_pass)
