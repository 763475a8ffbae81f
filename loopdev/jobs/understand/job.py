"""Find what a task leaves open, ask, and write it down again with the answers, until nothing new is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from loopdev import leaks, progress
from loopdev.engine.person import Person
from loopdev.engine.scoring import Attempt, VerdictJob, decided
from loopdev.ledger import views
from loopdev.ledger.documents import Lower, Record, Words
from loopdev.ledger.steps import Taken
from loopdev.router.consult import Asker
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt
from loopdev.scorer.progress import Scored
from loopdev.scorer.report import Report
from loopdev.scorer.score import Policy
from loopdev.wording import counted

ROUNDS = 3  # the last asks nothing, so that every answer is worked in


class Question(Record):
    kind: Annotated[Literal["gap", "contradiction"], Lower]
    question: Words
    why: str = ""
    assumption: Words


class _Understanding(Record):
    goal: Words
    requirements: Annotated[tuple[str, ...], Field(max_length=30)]
    out_of_scope: tuple[str, ...] = ()
    questions: Annotated[tuple[Question, ...], Field(max_length=10)]


@dataclass
class UnderstandingJob(VerdictJob):
    """`context` is in pieces, the most important first."""

    models: Asker
    context: Sequence[str]
    person: Person
    latest: _Understanding | None = field(default=None, init=False)
    answers: dict[str, str] = field(default_factory=dict, init=False)  # empty where the assumption was left

    def attempt(self, number: int, start: Attempt[None] | None) -> Attempt[None]:
        progress.stage("Understand")
        ledger, known = self.folder.ledger, dict(self.answers)
        values = {"task": ledger.started.task, "answers": known}
        prompt = Prompt.render(__package__, "understand", tuple(self.context), **values)
        self.latest = self.models.record(f"understand/{number}", Role.DESIGN, prompt, _Understanding, lambda r: r)
        for index, each in enumerate(self.latest.questions if number < ROUNDS else ()):
            if each.question not in self.answers:
                self.answers[each.question] = ledger.step(f"answer/{number}/{index}", partial(self._ask, each), str)
        new = sum(bool(answer) for question, answer in self.answers.items() if question not in known)
        reasons = (counted(new, "new answer"),) if new else ()
        asked = "\n".join(f"{each.kind}: {each.question}" for each in self.still_open) or "Nothing is left open."
        step = Taken(id="understand", kind="step", output=asked, failure="".join(reasons))
        return Attempt(f"round {number}", None, decided(Scored.of(Report(), Policy()), reasons), steps=(step,))

    @property
    def still_open(self) -> list[Question]:
        return [each for each in (self.latest.questions if self.latest else ()) if not self.answers.get(each.question)]

    def document(self) -> str:
        """With the answers as they were given, so that none is lost if no model has worked it in."""
        answers = {question: answer for question, answer in self.answers.items() if answer}
        values = {"task": self.folder.ledger.started.task, "it": self.latest, "answers": answers}
        return views.render("SHARED_UNDERSTANDING.md", still_open=self.still_open, **values) + "\n"

    def _ask(self, each: Question) -> str:
        text = f"{'A contradiction' if each.kind == 'contradiction' else 'A gap'}: {each.why}\n{each.question}"
        return leaks.redact(self.person.answer(text, each.assumption) or "")
