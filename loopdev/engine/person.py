"""Whoever may be watching a run."""

from dataclasses import dataclass


class Person:
    """This one is away. None is no answer."""

    def answer(self, question: str, assumption: str) -> str | None:
        return None

    def approve(self, shown: str) -> str | None:
        """Empty to go on, or else what to change."""
        return None


@dataclass
class Decided(Person):
    """Somebody who has given their next decision beforehand."""

    decision: str | None
    otherwise: Person

    def answer(self, question: str, assumption: str) -> str | None:
        return self.otherwise.answer(question, assumption)

    def approve(self, shown: str) -> str | None:
        decision, self.decision = self.decision, None
        return self.otherwise.approve(shown) if decision is None else decision


NOBODY = Person()
