"""The failures that loopdev explains to its user instead of showing a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LoopdevError(Exception):
    """Its message says what happened and what to do next."""


class BadInput(LoopdevError):
    """Bad input or set-up, found before anything was spent."""


class OutOfBudget(LoopdevError):
    """The worst case of the next request does not fit under the cap."""


class NotVerified(LoopdevError):
    """A provider or a required tool could not do its part, so evidence is missing."""


class NeedsInput(NotVerified):
    """The run waits for a person."""


class Rejected(LoopdevError):
    """A model's reply cannot be used. The message goes back to the model, so it says what to change."""


class WrongForm(Rejected):
    """The edit needs SEARCH/REPLACE blocks, so the next reply is not prefilled as this one was."""


class NeedsPermission(Rejected):
    """The file is one that --allow-edit can open to a run."""


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    """A sentence that refuses `word` and names the nearest known one, or all of them."""
    names = sorted(known)
    near = get_close_matches(word, names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(names)}."
    return f"unknown {kind} {word!r}. {hint}"
