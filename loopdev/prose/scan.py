"""What a reading of a text finds, whatever its markup."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum

Span = tuple[int, int]


class Thing(StrEnum):
    CITATION = "citation"
    LABEL = "label"
    POINTER = "cross-reference"
    FIGURE = "figure"
    TABLE = "table"
    EQUATION = "equation"
    CODE = "listing"
    INLINE_CODE = "code span"
    LINK = "link"
    COMMENT = "comment"
    DIRECTIVE = "command"  # it reads, writes or defines something
    HIDING = "hiding command"
    UNPAIRED = "unpaired bracket or syntax error"


@dataclass(frozen=True)
class Include:
    """One that is `inside` an argument, a float or the preamble is read, and never revised."""

    span: Span
    name: str
    inside: bool
    optional: bool


@dataclass
class Scan:
    """`prose` is what a reader is told: no comment, key or listing. No section may end inside a span that is `held`."""

    prose: str = ""
    things: Counter[tuple[Thing, str]] = field(default_factory=Counter)
    headings: list[tuple[int, str]] = field(default_factory=list)
    held: list[Span] = field(default_factory=list)
    together: list[Span] = field(default_factory=list)  # a section ends inside one only if it must
    fixed: list[Span] = field(default_factory=list)
    is_preamble: bool = False  # of LaTeX: it has not ended where the text does
    includes: list[Include] = field(default_factory=list)
    bibliographies: list[str] = field(default_factory=list)
    entries: list[str] = field(default_factory=list)  # the keys of a bibliography that is written out in the text
    anchors: set[str] = field(default_factory=set)  # names that give a meaning to other text: see Syntax
    markup: set[str] = field(default_factory=set)  # of LaTeX: each command, sign and formula, as it is used

    @property
    def printed(self) -> str:
        """The prose, and the code that is shown with it."""
        return "\n\n".join((self.prose, *sorted(self.values(Thing.CODE) | self.values(Thing.INLINE_CODE))))

    def add(self, thing: Thing, value: str) -> None:
        """Spacing counts only in a listing."""
        lines = (line.rstrip() for line in value.splitlines())
        if value := textwrap.dedent("\n".join(lines)).strip("\n") if thing is Thing.CODE else " ".join(value.split()):
            self.things[thing, value] += 1

    def lacks(self, thing: Thing, value: str, old: "Scan") -> bool:
        """Of what `old` has more often. One of several may go, but not turn into something new that is much like it."""
        fresh = self.values(thing) - old.values(thing)
        return (thing, value) not in self.things or bool(get_close_matches(value, fresh, 1, 0.7))

    def values(self, thing: Thing) -> set[str]:
        return {value for kind, value in self.things if kind is thing}


def normalized(formula: str) -> str:
    """Without its spacing and the punctuation that ends it, which belong to the sentence around it."""
    return "".join(formula.split()).rstrip(".,;")
