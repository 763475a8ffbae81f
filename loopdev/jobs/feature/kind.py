"""A feature run, for the lifecycle."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from loopdev.editing.repomap import RepoMap
from loopdev.engine import journal
from loopdev.engine.branch import Branch, NoBranch, slug
from loopdev.engine.dry_run import StandIn, by_shape
from loopdev.engine.kind import JobKind, Mode, Opening
from loopdev.engine.loop import converge
from loopdev.engine.resume import Changes
from loopdev.engine.scoring import limits_of
from loopdev.errors import BadInput
from loopdev.forge.client import Remote
from loopdev.jobs import recorded_audit
from loopdev.jobs.ask import answer
from loopdev.jobs.feature import fate, prepare, source
from loopdev.jobs.feature.job import FeatureJob
from loopdev.jobs.feature.pipeline import Pipeline
from loopdev.jobs.feature.request import FeatureRequest, Start, resolve
from loopdev.jobs.feature.stages import finish, publish, screening
from loopdev.jobs.recorded import Recorded, edits_while_stopped
from loopdev.languages import registry
from loopdev.languages.change import Frozen
from loopdev.ledger.documents import ANSWER, DEPTH, Depth
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.steps import TURN
from loopdev.router.models import Role
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)

_UNWRITTEN = "(the design's reply goes here)"
_NOTHING_BUILT = "That was a question, so nothing was built. To ask for a change, word it as an instruction."


@dataclass
class FeatureKind(JobKind):
    name = "feature"
    teaches_router = True
    redone = ("checks/", "quick/", "trial/", "mutant/", "commit/", "branch", "finish", "design", "plan", TURN)

    repository: Git
    start: Start
    pipeline: Pipeline
    here: Path
    session: prepare.Session = field(init=False)
    frozen: Frozen = field(init=False)

    @classmethod
    def of(cls, request: FeatureRequest, repository: Git, resolved: Start | None = None) -> Self:
        """Raises BadInput. A queue `resolved` its request when the job was added."""
        task, start = (request.feature, resolved) if resolved else resolve(request, repository)
        common = task, request.budget, request.settings, repository.root, request.models
        pipeline = Pipeline.of(request.settings.effort, start)
        return cls(*common, repository, start, pipeline, request.here, person=request.person)

    @classmethod
    def from_ledger(cls, folder: RunFolder, here: Path, *, foreign: bool = False) -> Self:
        started, (repository, start, settings) = folder.ledger.started, Recorded.of(folder, here, foreign=foreign)
        common = started.task, started.budget_usd, settings, repository.root, start.model_flags
        return cls(*common, repository, start, Pipeline.recorded(folder.ledger, settings.effort, start), here)

    def options(self) -> dict[str, JsonValue]:
        pipeline = self.pipeline.model_dump(mode="json")
        return {**prepare.options(self.start, self.settings, self.session.project), "pipeline": pipeline}

    def roles(self) -> set[Role]:
        return self.pipeline.roles | ({Role.ANSWER} if self.start.may_be_question else set())

    @contextmanager
    def open(self, opening: Opening) -> Iterator[None]:
        start, settings, repository, earlier = self.start, self.settings, self.repository, opening.earlier
        if start.may_be_question and not earlier:
            log.info("If that is a question, `loopdev ask` answers it without first running your tests.")
        routed = opening.routed if self.mode is Mode.LIVE else None
        with prepare.opened(
            self.task, start, settings, repository, opening.run_id, self.here, self.pipeline, routed
        ) as session:
            if earlier and self.mode is Mode.REPLAY:
                session = replace(session, gate=replace(session.gate, instead=recorded_audit.reviewers(earlier)))
            self.session, self.frozen = session, _given_tests(session, earlier)
            if self.mode is Mode.LIVE:
                publish.check_possible(session)
                fate.teach_router(repository, latest=fate.RECENT)
                if start.issue and not (start.plan_only or earlier):
                    source.claim(source.tracker(repository, start.target, start.remote), start.issue, settings)
            yield

    def writes_in(self) -> Iterable[Path]:
        return self.session.worktree.root, self.repository.root

    @cached_property
    def job(self) -> FeatureJob:
        start, vault = self.start, None if self.mode is Mode.REPLAY else journal.vault_of(self.settings)
        branch_type, name = Branch if self.mode is Mode.LIVE else NoBranch, start.branch or f"feat/{slug(self.task)}"
        found_at = start.continued.local_tip if start.continued else None
        branch = branch_type(self.repository, self.folder.ledger, name, start.base, start.follows, found_at)
        return FeatureJob(self.folder, self.session.run(self.router, vault, self.person), start, branch)

    @cached_property
    def destination(self) -> publish.Destination:
        return publish.destination(self.session)

    def work(self) -> Outcome:
        job, live = self.job, self.mode is Mode.LIVE
        self.folder.ledger.step("given", lambda: self.frozen, Frozen)
        if self.start.may_be_question and screening.is_question(job.run):
            return answer.answer(self.router, job.run.repo, self.task, job.run.models.documents)
        if live and self.start.plan_only:
            job.think(self.session.first_work(job.run, self.frozen))
            return Outcome.PLANNED
        if live:
            log.info("%s", self.destination)
        job.prepare(self.session.first_work(job.run, self.frozen))
        if self.mode is Mode.DRY_RUN:
            job.attempt(1, None)
            return Outcome.PLANNED
        return converge(job, limits_of(self.settings, self.folder.ledger))

    def finish(self, outcome: Outcome) -> Ended:
        job = self.job
        if ANSWER in self.folder.ledger.steps:
            return answer.ended(self.folder, self.router, outcome, (_NOTHING_BUILT, *self.start.notes))
        if outcome is Outcome.PLANNED:
            return finish.planned(job, self.session)
        # A whole request, recalled, would read as orders to the coder of the next.
        job.run.journal.close(outcome, job.design.title, job.design.approach or f"Its request began: {self.task[:160]}")
        if outcome is Outcome.READY:
            return finish.ready(job, self.session, self.destination)
        return self.ending(*job.halt) if job.halt and job.halt[0] is outcome else super().finish(outcome)

    def ending(self, outcome: Outcome, reason: str) -> Ended:
        return finish.unready(self.job, self.session, outcome, reason)

    def follow_up(self, ended: Ended) -> str:
        return 'loopdev --continue --budget USD "what"' if ended.outcome is Outcome.READY else ended.next_command

    def has_work_left(self, folder: RunFolder) -> bool:
        """A ready run goes on only to try its pull request again."""
        ended, settings = folder.ledger.ended, self.settings
        if not (ended and ended.outcome is Outcome.READY and ended.branch) or ended.pull_request:
            return False
        to_open = settings.pull_request and (settings.push or Remote.of(self.repository, None) is not None)
        untouched = self.repository.tip(ended.branch) == ended.commit and not folder.summary().merged
        return untouched and (to_open or (settings.push and not ended.pushed))

    def before_resume(self, ledger: Ledger, changes: Changes) -> None:
        start, repository = self.start, self.repository
        notes = [*start.notes, *edits_while_stopped(repository, ledger.started.run)]
        if start.target and (tip := repository.tip(start.target)) and not repository.contains(start.base, tip):
            goes_on = f"The run goes on from {start.base[:10]}, and `merge` checks the two together."
            notes.append(f"{start.target} has moved. {goes_on}")
        self.start = start.model_copy(update={"notes": tuple(notes), "remote": changes.remote or start.remote})

    def tree_of(self, attempt: str) -> str | None:
        return self.repository.resolve(f"{attempt}^{{tree}}")

    def stand_in(self) -> StandIn:
        repo = RepoMap(self.session.worktree)
        found = list(dict.fromkeys(hit.path for hit in repo.ranked(self.task, 20)))[:4]
        files = found or sorted(repo.files(), key=lambda path: not registry.has_outline(path))[:4]
        criteria = [{"id": "C1", "kind": "new", "text": _UNWRITTEN}]
        design = {"title": _UNWRITTEN, "approach": _UNWRITTEN, "criteria": criteria}
        located = {"_Screening": {"impossible": ""}, "_Files": {"files": files}, "_Definitions": {"definitions": []}}
        return by_shape({**located, "_Intent": {"wants": "change"}, "Design": design})

    def dry_run_notes(self) -> Iterable[str]:
        depths = self.folder.ledger.all_recorded(DEPTH, Depth).values()
        return [*(f"The depth is {each}, unless Locate finds otherwise." for each in depths), str(self.destination)]


def _given_tests(session: prepare.Session, earlier: Ledger | None) -> Frozen:
    """The user's tests as they were when the run began, whatever their checkout holds now."""
    frozen = earlier.recorded("given", Frozen) if earlier else None
    if frozen is None or (session.start.tests_from and not session.repository.has(frozen.tree)):
        return prepare.given_tests(session)
    if not session.repository.has(frozen.tree):
        raise BadInput("the tests that the run was given are no longer in the repository. Start a new run.")
    prepare.check_testable(session)
    return frozen
