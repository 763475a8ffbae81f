"""What a run recalls from the vault, and what it leaves there. Nothing in here can fail a run."""

import logging
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from loopdev import leaks, progress
from loopdev.editing.repomap import section
from loopdev.engine import failures
from loopdev.errors import LoopdevError
from loopdev.ledger.documents import Lower, Record
from loopdev.ledger.events import Iterated
from loopdev.memory.notes import Job, Note
from loopdev.memory.search import Found
from loopdev.memory.vault import Vault
from loopdev.router.consult import Asker
from loopdev.router.fitting import BYTES_PER_TOKEN
from loopdev.router.history import REJECTED
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt
from loopdev.scorer.report import Report
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

ALLOWANCE = 600 * BYTES_PER_TOKEN
MAX_NOTES = 4
MAX_STORY = 6000  # characters
_TITLE = "Notes from earlier work, which may not be merged here. They are hints, and the task comes first"


class Lesson(Record):
    kind: Annotated[Literal["learning", "guard rail"], Lower]
    title: Annotated[str, Field(min_length=1, max_length=100)]
    text: Annotated[str, Field(min_length=1, max_length=500)]


class _Lessons(Record):
    lessons: Annotated[tuple[Lesson, ...], Field(max_length=3)]


def vault_of(settings: Settings) -> Vault | None:
    if not settings.memory:
        return None
    if not (vault := Vault.named(settings.vault)).ours and not vault.root.is_dir():
        log.warning("There is no folder %s. Notes for that vault wait in %s", vault.root, vault.outbox)
    return vault


@dataclass(frozen=True)
class Journal:
    """With no `vault`, only what the ledger has is recalled. With no writer among the roles, no lesson is drawn."""

    models: Asker
    vault: Vault | None
    job: Job
    project: str

    def recall(self, key: str, about: str) -> str:
        """A piece of a prompt, or nothing. This run's own lessons come first, whatever the search finds."""
        ledger, name = self.models.router.ledger, f"recall/{key}"
        if name not in ledger.steps and not self.vault:
            return ""
        return ledger.step(name, lambda: _fitted(self._known(about)), str)

    def learn(self, key: str, story: str, *, final: bool = False) -> None:
        """Have the writer draw lessons from what went wrong."""
        router, name = self.models.router, f"lessons/{key}"
        if not (story and self.vault and Role.WRITER in router.routing.routes):
            return

        def ask() -> list[Lesson]:
            progress.stage("Journal")
            task, happened = router.ledger.started.task, section("What happened", story, MAX_STORY)
            known = (_fitted(self._known(task)),)
            prompt = Prompt.render(__package__, "journal", known, task=task[:2000], story=happened)
            # An outage that it meets must not shut out a model that the run itself needs.
            apart = Asker(replace(router, outages=deepcopy(router.outages)))
            return apart.record(name, Role.WRITER, prompt, _Lessons, lambda r: list(r.lessons), final=final)

        lessons = router.ledger.step(name, lambda: _or(ask, []), list[Lesson])
        self._keep([self._note(each.kind, each.title, each.text) for each in lessons])

    def close(self, outcome: Outcome, title: str, decided: str) -> None:
        """A run that met no trouble has no lesson to pay for, and one that can be resumed is not over."""
        ledger = self.models.router.ledger
        if outcome in (Outcome.BUDGET, Outcome.NOT_VERIFIED):
            return
        red = [each for each in ledger.all_recorded("quick/", Report).values() if each.tests.red]
        trouble = [
            *(f"Iteration {n}: {found}" for n, each in ledger.iterations.items() if (found := _problems(each))),
            *(f"A first try: {failures.problems(each)}" for each in red[:1]),
            *(f"A reply was not used: {why}" for why in dict.fromkeys(ledger.all_recorded(REJECTED, str).values())),
        ]
        if trouble:
            story = "\n\n".join((f"The run ended as {outcome}.", *(each[: MAX_STORY // 4] for each in trouble)))
            self.learn(f"end/{max(ledger.iterations, default=0)}", story, final=True)
        self.log("decision", f"{title} ({outcome})", decided)

    def log(self, kind: Literal["decision", "review"], title: str, text: str) -> None:
        self._keep([self._note(kind, title, text[:MAX_STORY])])

    def _known(self, about: str) -> Iterator[tuple[str, str]]:
        for lessons in reversed(self.models.router.ledger.all_recorded("lessons/", list[Lesson]).values()):
            yield from ((each.title, each.text) for each in lessons)
        if vault := self.vault:
            found = _or(lambda: vault.search(about, self.job, self.project), list[Found]())
            yield from ((each.title, each.text) for each in found)

    def _note(self, kind: Literal["learning", "guard rail", "decision", "review"], title: str, text: str) -> Note:
        started = self.models.router.ledger.started
        day = datetime.fromisoformat(started.at).astimezone().date()
        title, text, project = map(leaks.redact, (title, text, self.project))
        return Note(kind=kind, title=title, text=text, job=self.job, project=project, run=started.run, day=day)

    def _keep(self, notes: Sequence[Note]) -> None:
        """No step of the ledger: the vault itself knows what it has."""
        if (vault := self.vault) and notes:
            _or(lambda: vault.keep(notes), None)


def _problems(iteration: Iterated) -> str:
    return "" if iteration.score.gate_pass or not iteration.number else failures.problems(iteration.report)


def _fitted(notes: Iterator[tuple[str, str]]) -> str:
    lines: dict[str, str] = {}
    for title, text in notes:
        line, gist = leaks.redact(f"- {title}: {' '.join(text.split())}"), "".join(filter(str.isalnum, text))
        if len(lines) < MAX_NOTES and len("\n".join((*lines.values(), line)).encode()) <= ALLOWANCE:
            lines.setdefault(gist, line)
    return section(_TITLE, "\n".join(lines.values())) if lines else ""


def _or(work: Callable[[], T], otherwise: T) -> T:
    try:
        return work()
    except Exception as error:
        if not isinstance(error, LoopdevError | OSError):
            log.debug("Memory failed by a fault of loopdev's own", exc_info=error)
        log.warning("The run goes on without a part of its memory: %s", error)
        return otherwise
