"""The word diff of an authoring run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from loopdev.ledger.draft import TEXT, WritingOptions
from loopdev.ledger.events import DiffSize
from loopdev.ledger.ledger import Ledger

_QUICK_FROM = 5000  # words in a hunk, past which common ones are matched only beside others
_BRACKETS = {"same": ("", ""), "removed": ("[-", "-]"), "added": ("{+", "+}")}

Stretch = tuple[Literal["same", "removed", "added"], str]


@dataclass(frozen=True)
class Hunk:
    """`line` is in the revised file."""

    file: str
    line: int
    stretches: Sequence[Stretch]

    def __str__(self) -> str:
        """As `git diff --word-diff` writes it."""
        marked = (re.sub(r"(?s)\S(?:.*\S)?", r"\g<0>".join(_BRACKETS[kind]), text) for kind, text in self.stretches)
        return f"@@ {self.file}:{self.line} @@\n{''.join(marked).rstrip()}\n"


def of_iteration(ledger: Ledger, number: int | None) -> list[Hunk]:
    setup, after = WritingOptions.of(ledger.started), ledger.recorded(f"{TEXT}{number}", dict[str, str]) or {}
    return between({file: "" if setup.new else setup.draft.text(file) for file in after}, after)


def between(before: Mapping[str, str], after: Mapping[str, str]) -> list[Hunk]:
    return [hunk for file in after for hunk in _hunks(file, before[file], after[file])]


def size(hunks: Sequence[Hunk]) -> DiffSize:
    def count(wanted: str) -> int:
        return sum(len(text.split()) for hunk in hunks for kind, text in hunk.stretches if kind == wanted)

    return DiffSize(files=len({hunk.file for hunk in hunks}), added=count("added"), removed=count("removed"))


def _hunks(file: str, before: str, after: str) -> Iterator[Hunk]:
    old, new = (re.split(r"\r\n?|\n", text) for text in (before, after))
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        (_, a, _, b, _), (_, _, a_end, _, b_end) = group[0], group[-1]
        yield Hunk(file, b + 1, list(_stretches("\n".join(old[a:a_end]), "\n".join(new[b:b_end]))))


def _stretches(before: str, after: str) -> Iterator[Stretch]:
    """A line that was only wrapped anew is no change."""
    old, new = (re.findall(r"\S+\s*", f"{text}\n") for text in (before, after))
    ours, theirs = ([word.rstrip() for word in each] for each in (old, new))
    for change, a, a_end, b, b_end in SequenceMatcher(None, ours, theirs, len(new) > _QUICK_FROM).get_opcodes():
        if change != "equal" and a < a_end:
            yield "removed", "".join(old[a:a_end])
        if b < b_end:
            yield "same" if change == "equal" else "added", "".join(new[b:b_end])
