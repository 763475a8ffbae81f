"""`loopdev understand` from end to end. The document is written to the run's folder, whatever happens."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from loopdev.editing.repomap import RepoMap
from loopdev.engine import documents, ending, lifecycle, preflight
from loopdev.engine.documents import UNDERSTANDING, Document
from loopdev.engine.loop import converge
from loopdev.engine.person import Person
from loopdev.errors import BadInput
from loopdev.jobs.feature.request import worded
from loopdev.jobs.understand.job import ROUNDS, UnderstandingJob
from loopdev.ledger.documents import Record
from loopdev.ledger.events import Ended, Started, reading_start
from loopdev.ledger.folder import RunFolder
from loopdev.router.backends.interface import Backend
from loopdev.router.consult import Asker, Consultant
from loopdev.router.models import Role
from loopdev.router.routing import Routing
from loopdev.scorer.stop import Limits, Outcome
from loopdev.settings import Settings
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree

ROLES = (Role.DESIGN,)


class Setup(Record):
    """`base` is the commit that it may look into."""

    documents: tuple[Document, ...]
    model_flags: tuple[str, ...]
    base: str | None

    @classmethod
    def of(cls, started: Started) -> "Setup":
        with reading_start():
            return cls.model_validate(started.options)


def launch(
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
) -> RunFolder:
    """Raises BadInput before anything is spent or created. The document is copied to `out`."""
    repository = _repository(home)
    task = worded(task.strip(), "task", 'loopdev understand "task"')
    base = repository.resolve("HEAD") if repository else None
    setup = Setup(documents=documents.read(answers, context), model_flags=tuple(models), base=base)
    routing, backends = preflight.route(ROLES, models, settings, budget)
    preflight.announce(routing, budget)
    options: dict[str, JsonValue] = setup.model_dump(mode="json")
    with RunFolder.start(home, None, job="understand", task=task, budget=budget, options=options) as folder:
        carry_out(folder, settings, routing, backends, home, person, out)
    return folder


def carry_out(
    folder: RunFolder,
    settings: Settings,
    routing: Routing,
    backends: Mapping[str, Backend],
    here: Path,
    person: Person,
    out: Path | None = None,
) -> None:
    setup, repository = Setup.of(folder.ledger.started), _repository(here)
    models, context = Asker(lifecycle.router_of(folder, settings, routing, backends)), documents.pieces(setup.documents)
    job = UnderstandingJob(folder, models, context, person)

    def work() -> Ended:
        with ExitStack() as stack:
            if repository and setup.base and repository.has(setup.base):
                repo = RepoMap(stack.enter_context(Worktree.open(repository, setup.base, folder.ledger.started.run)))
                found = (f"{hit.path}::{hit.name}" for hit in repo.ranked(folder.ledger.started.task, 6) if hit.name)
                code = (repo.listing(4000), *repo.rules(), *filter(None, map(repo.definition, found)))
                job.models, job.context = Consultant(models.router, repo), (*context, *code)
            converge(job, Limits(ROUNDS))
        return _ended(job, out, Outcome.PLANNED, f"{len(job.still_open)} point(s) rest on an assumption")

    lifecycle.carry_out(folder, models, settings, work, partial(_ended, job, out), learn=False)


def _ended(job: UnderstandingJob, out: Path | None, outcome: Outcome, reason: str) -> Ended:
    folder, written, notes = job.folder, None, list[str]()
    try:
        for path in filter(None, (folder.path / UNDERSTANDING, out) if job.latest else ()):
            path.write_text(job.document(), encoding="utf-8")
            written = path
    except OSError as error:
        outcome, reason = Outcome.NOT_VERIFIED, f"{error.filename} cannot be written: {error.strerror}"
    if any("did not fit.)" in request.prompt for request in folder.ledger.reserved.values()):
        notes.append("Not all of the documents and code fitted in the prompt. A larger --budget has room for more.")
    command = ["loopdev", "--budget", "2.00", "--understanding", str(written), folder.ledger.started.task]
    facts = {"best": max(folder.ledger.iterations, default=None), "output": written and str(written)}
    return ending.ended(folder, job.models.router, outcome, reason, notes, command, **facts)


def _repository(here: Path) -> Git | None:
    """Also guards the secrets around it."""
    known_secrets.guard()
    with suppress(BadInput):
        known_secrets.guard(repository := Git.around(here))
        return repository
    return None
