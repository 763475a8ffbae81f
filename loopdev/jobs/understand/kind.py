"""`loopdev understand`, for the lifecycle. The document is written to the run's folder, whatever happens."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from loopdev.editing.repomap import RepoMap
from loopdev.engine import documents, ending
from loopdev.engine.documents import UNDERSTANDING, Document
from loopdev.engine.kind import JobKind
from loopdev.engine.loop import converge
from loopdev.engine.person import Person
from loopdev.engine.preflight import worded
from loopdev.errors import BadInput
from loopdev.jobs.recorded import with_todays
from loopdev.jobs.understand.job import ROUNDS, UnderstandingJob
from loopdev.ledger.events import Ended, Options
from loopdev.ledger.folder import RunFolder
from loopdev.router.consult import Asker, Consultant
from loopdev.router.models import Role
from loopdev.scorer.stop import Limits, Outcome
from loopdev.settings import Settings
from loopdev.wording import counted
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree


class UnderstandOptions(Options):
    """`base` is the commit that it may look into."""

    documents: tuple[Document, ...]
    model_flags: tuple[str, ...]
    base: str | None


@dataclass
class UnderstandKind(JobKind):
    """The document is copied to `out`."""

    name = "understand"

    repository: Git | None
    stored: UnderstandOptions
    out: Path | None = None

    @classmethod
    def of(
        cls,
        task: str,
        answers: Sequence[Path],
        context: Sequence[Path],
        *,
        budget: Decimal,
        settings: Settings,
        models: Sequence[str],
        home: Path,
        person: Person,
        out: Path,
    ) -> Self:
        repository, task = _repository(home), worded(task.strip(), "task", 'loopdev understand "task"')
        base = repository.resolve("HEAD") if repository else None
        stored = UnderstandOptions(documents=documents.read(answers, context), model_flags=tuple(models), base=base)
        return cls(task, budget, settings, home, models, repository, stored, out, person=person)

    @classmethod
    def from_ledger(cls, folder: RunFolder, here: Path, *, foreign: bool = False) -> Self:
        stored = UnderstandOptions.of(started := folder.ledger.started)
        common = started.task, started.budget_usd, with_todays({}), here, stored.model_flags
        return cls(*common, _repository(here), stored)

    def options(self) -> dict[str, JsonValue]:
        return self.stored.to_json()

    def roles(self) -> list[Role]:
        return [Role.DESIGN]

    @cached_property
    def job(self) -> UnderstandingJob:
        return UnderstandingJob(self.folder, Asker(self.router), documents.pieces(self.stored.documents), self.person)

    def work(self) -> Outcome:
        job, repository, base = self.job, self.repository, self.stored.base
        with ExitStack() as stack:
            if repository and base and repository.has(base):
                repo = RepoMap(stack.enter_context(Worktree.open(repository, base, self.folder.ledger.started.run)))
                found = (f"{hit.path}::{hit.name}" for hit in repo.ranked(self.task, 6) if hit.name)
                code = (repo.listing(4000), *repo.rules(), *filter(None, map(repo.definition, found)))
                job.models, job.context = Consultant(self.router, repo), (*job.context, *code)
            converge(job, Limits(ROUNDS))
        return Outcome.PLANNED

    def finish(self, outcome: Outcome) -> Ended:
        points = counted(len(self.job.still_open), "point rests", "points rest")
        return self.ending(outcome, f"{points} on an assumption")

    def ending(self, outcome: Outcome, reason: str) -> Ended:
        folder, written, notes = self.folder, None, list[str]()
        try:
            for path in filter(None, (folder.path / UNDERSTANDING, self.out) if self.job.latest else ()):
                path.write_text(self.job.document(), encoding="utf-8")
                written = path
        except OSError as error:
            outcome, reason = Outcome.NOT_VERIFIED, f"{error.filename} cannot be written: {error.strerror}"
        if any("did not fit.)" in request.prompt for request in folder.ledger.reserved.values()):
            notes.append("Not all of the documents and code fitted in the prompt. A larger --budget has room for more.")
        command = ["loopdev", "--budget", "2.00", "--understanding", str(written), self.task]
        facts = {"best": max(folder.ledger.iterations, default=None), "output": written and str(written)}
        return ending.ended(folder, self.router, outcome, reason, notes, command, **facts)

    def follow_up(self, ended: Ended) -> str:
        return 'loopdev understand "task" --answers FILE'


def _repository(here: Path) -> Git | None:
    """Also guards the secrets around it."""
    known_secrets.guard()
    with suppress(BadInput):
        known_secrets.guard(repository := Git.around(here))
        return repository
    return None
