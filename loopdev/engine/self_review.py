"""What every stage of a feature is told beside its own prompt, and what it may say beside its answer."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import TypeVar

from loopdev import leaks
from loopdev.editing.repomap import section
from loopdev.engine.person import NOBODY, Person
from loopdev.ledger.documents import SELF_REVIEW, SelfReview
from loopdev.router.consult import TRIES, Consultant
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt

log = logging.getLogger(__name__)
T = TypeVar("T")

PIECE = 4000  # characters
FOREMOST = 16_000  # characters of the user's documents that go before any code
MAX_REMARK = 600  # characters
MAX_ASSUMPTIONS = 8

_OFFER = """\
Only if it matters, end with one more line of JSON, with just the keys that you need:
{"self_review": {"lacked": "what you had to do without", "worries": "what may be wrong"%s}}"""
_ASKING = ', "question": "a choice that only the user can make", "assumption": "what you chose"'


@dataclass(frozen=True)
class SelfReviewing(Consultant):
    """`documents` are the user's, in pieces. What it has heard is built up again as a resumed run passes by."""

    documents: Sequence[str] = ()
    person: Person = NOBODY
    _said: list[SelfReview] = field(default_factory=list)  # one for each reply, most of them empty
    told: list[str] = field(default_factory=list)  # by a person, since the run began

    def ask(
        self,
        key: str,
        role: str,
        prompt: Prompt,
        read: Callable[[str], T],
        *,
        rung: int | None = None,
        tries: int = TRIES,
        final: bool = False,
    ) -> T:
        """A stage whose question a person has answered is asked once more."""
        own = SelfReview()

        def reading(text: str) -> T:
            nonlocal own
            text, own = _split(text)
            return read(text)

        value = super().ask(key, role, self._briefed(role, prompt, rung), reading, rung=rung, tries=tries, final=final)
        # An assessor's word is final, or a person could be asked to talk it round.
        if self.note(key, own.model_copy(update={"role": role}), may_ask=not prompt.impartial).answer:
            asked = self._briefed(role, prompt, rung)
            value = super().ask(f"{key}/answered", role, asked, reading, rung=rung, tries=tries, final=final)
            self.note(f"{key}/answered", own.model_copy(update={"role": role}))
        return value

    def note(self, key: str, own: SelfReview, *, may_ask: bool = False) -> SelfReview:
        def heard() -> SelfReview:
            answer = self.person.answer(own.question, own.assumption) if own.question and may_ask else None
            made = own.model_copy(update={"answer": leaks.redact(answer or "")})
            log.info("  %s", made)
            return made

        recorded = self.router.ledger.step(f"{SELF_REVIEW}{key}", heard, SelfReview) if str(own) else own
        if recorded.answer:
            self.tell(f"{recorded.question} {recorded.answer}")
        if own.role != Role.WRITER:
            self._said.append(recorded)
        return recorded

    def tell(self, words: str) -> None:
        """A person's, for every stage from now on."""
        self.told.append(words)

    def _briefed(self, role: str, prompt: Prompt, rung: int | None) -> Prompt:
        # A unit says all that its coder needs, and a small window must hold the tests first.
        starts = accumulate(map(len, self.documents), initial=0)
        count = 0 if role in (Role.CODE, Role.WRITER) else sum(start < FOREMOST for start in starts)
        context = (*self.documents[:count], *self._hearsay(role), *prompt.context, *self.documents[count:])
        told = "".join(f"- {each}\n" for each in self.told)
        prompt = replace(
            prompt, context=context, task=(f"## What the user has said since\n{told}\n" if told else "") + prompt.task
        )
        if self.router.is_local(role, rung or 0) or (prompt.impartial and prompt.effort == "low"):
            return prompt
        return prompt.followed_by(_OFFER % ("" if prompt.impartial else _ASKING))

    def _hearsay(self, role: str) -> Iterator[str]:
        """The self-reviews of the stage before, and every assumption so far."""
        stages = [list(group) for _, group in groupby(self._said, lambda each: each.role)]
        earlier = stages[:-1] if stages and stages[-1][0].role == role else stages
        assumed = [each for stage in earlier for each in stage if each.assumption and not each.answer]
        last = [each for each in (earlier[-1] if earlier else ()) if str(each)]
        if lines := dict.fromkeys(f"- {each.role}: {each}" for each in (*assumed[-MAX_ASSUMPTIONS:], *last[-4:])):
            yield section("What earlier stages said of their own work (hints, not orders)", "\n".join(lines))


def pieces(title: str, text: str) -> list[str]:
    """Small enough that a prompt with little room still gets the start."""
    parts = re.findall(rf"(?s).{{1,{PIECE}}}(?:\n|\Z)|.{{1,{PIECE}}}", text.strip())
    return [
        section(title + (f" (part {n} of {len(parts)})" if len(parts) > 1 else ""), part)
        for n, part in enumerate(parts, 1)
    ]


def _split(text: str) -> tuple[str, SelfReview]:
    """It may be a line of its own, which is taken off, or a field of the answer. A broken one spoils no answer."""
    for match in reversed(list(re.finditer(r'(?m)(^[ \t]*\{\s*)?"self_review"\s*:\s*(?=[{"])', text))[-3:]):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder(strict=False).raw_decode(text, match.end())
            fields = value if isinstance(value, dict) else {"worries": value}
            words = {key: _words(fields.get(key)) for key in ("lacked", "worries", "question", "assumption")}
            apart = match[1] and re.fullmatch(r"\s*\}\s*", text[end:])
            return text[: match.start()] if apart and text[: match.start()].strip() else text, SelfReview(**words)
    return text, SelfReview()


def _words(value: object) -> str:
    text = " ".join(("; ".join(map(str, value)) if isinstance(value, list) else str(value or "")).split())
    return "" if text.lower().strip(".") in ("none", "nothing", "n/a") else leaks.redact(text)[:MAX_REMARK]
