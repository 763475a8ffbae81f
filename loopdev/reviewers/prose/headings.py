"""The text under a heading, which may run over several pieces and files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from loopdev.errors import BadInput
from loopdev.ledger.draft import Draft, Piece
from loopdev.prose.drafts import scan
from loopdev.prose.latex import ABSTRACT_COMMAND
from loopdev.prose.scan import Span
from loopdev.reviewers.prose.extraction import phrase

_LEVELS = ("part", "chapter", "section", "subsection", "subsubsection")
_ABSTRACT = re.compile(rf"(?<!\\)%.*|\\(begin|end)\{{abstract\}}|({ABSTRACT_COMMAND})")
_UNDERLINE = re.compile(r"(?m)^([^\w\s])\1+\s*$")
_DEEPEST = 99


@dataclass(frozen=True)
class _Mark:
    """One with no title only ends the text above it."""

    piece: int
    at: int
    level: int
    title: str


def titles(draft: Draft) -> list[str]:
    return [each.title for each in _marks(draft) if each.title]


def matching(draft: Draft, name: str) -> list[str]:
    """The headings that are `name`, whatever their number and letter case, or else those that hold it."""
    known, wanted = list(dict.fromkeys(titles(draft))), _key(name)
    exact = [each for each in known if _key(each) == wanted]
    return exact or [each for each in known if wanted.strip() and wanted in _key(each)]


def under(draft: Draft, names: Sequence[str]) -> dict[int, list[Span]]:
    """By section, the stretches that are under those headings, their subsections included."""
    wanted = {title for name in names for title in matching(draft, name)}
    found, marks, level = dict[int, list[Span]](), list(_marks(draft)), None
    for index, piece in enumerate(draft.pieces):
        start = 0
        for mark in (each for each in marks if each.piece == index):
            if level is not None and mark.level <= level:
                found.setdefault(index, []).append((start, mark.at))
                level = None
            if level is None and mark.title in wanted:
                start, level = mark.at, mark.level
        if level is not None:
            found.setdefault(index, []).append((start, len(piece.text)))
    filled = {
        index: [(a, b) for a, b in spans if draft.pieces[index].text[a:b].strip()] for index, spans in found.items()
    }
    return {index: spans for index, spans in filled.items() if spans and draft.pieces[index].title}


def only(draft: Draft, names: Sequence[str]) -> Draft:
    """With all that is not under those headings fixed. Raises BadInput."""
    for name in names:
        if len({_key(each) for each in matching(draft, name)}) != 1:
            near = matching(draft, name) or titles(draft)
            choice = f"Choose from: {'; '.join(near[:40])}" if near else "It has none"
            raise BadInput(f"--section: {name!r} is not one heading of {draft.named}. {choice}.")
        if not under(draft, [name]):
            raise BadInput(f"--section: {draft.named} has no text under {name!r} that may be revised.")
    spans, pieces = under(draft, names), list[Piece]()
    for index, piece in enumerate(draft.pieces):
        edges = [0, *(edge for span in spans.get(index, ()) for edge in span), len(piece.text)]
        for n, (a, b) in enumerate(pairwise(edges)):
            pieces.append(piece.model_copy(update={"text": piece.text[a:b], "title": piece.title if n % 2 else ""}))
    return draft.model_copy(update={"pieces": tuple(pieces)})


def _key(title: str) -> str:
    return phrase(re.sub(r"^[0-9.]+ ", "", title))


def _marks(draft: Draft) -> Iterator[_Mark]:
    underlines: list[str] = []
    for index, piece in enumerate(draft.pieces):
        found = []
        for at, title in scan(draft.syntax, piece.text).headings:
            if re.fullmatch(r"#\d", title):  # in a macro's definition
                continue
            plain = " ".join(re.sub(r"\{[#.-][^{}]*\}\s*$", "", title).split())
            found.append(_Mark(index, at, _level(piece.text[at : at + 500], underlines), plain))
        for match in _ABSTRACT.finditer(piece.text) if draft.kind == "latex" else ():
            if match[1] == "begin" or match[2]:
                found.append(_Mark(index, match.start(), _DEEPEST, "Abstract"))
            if match[1] == "end" or match[2]:
                found.append(_Mark(index, match.end(), _DEEPEST, ""))
        yield from sorted(found, key=lambda each: each.at)


def _level(text: str, underlines: list[str]) -> int:
    """An underline's level is the order in which the draft first uses it."""
    if command := re.match(rf"\\({'|'.join(_LEVELS)})\b", text):
        return _LEVELS.index(command[1])
    if hashes := re.match(r" {0,3}(#+)[ \t]", text):
        return len(hashes[1])
    line = _UNDERLINE.search(text)
    if (style := f"{line[1]}{line.start() == 0}" if line else "") not in underlines:
        underlines.append(style)
    return underlines.index(style) + 1
