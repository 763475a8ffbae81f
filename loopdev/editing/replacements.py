"""SEARCH/REPLACE blocks: reading them from a reply, and applying them to a file."""

import re
from collections.abc import Sequence

from loopdev.errors import Rejected
from loopdev.workspace.source import Source, indent_of, split_lines

OPENING, CLOSING = re.compile(r"<{5,9} SEARCH\s*"), re.compile(r">{5,9} REPLACE\s*")
EXAMPLE = """\
<<<<<<< SEARCH
lines as they are now
=======
those lines as they should be
>>>>>>> REPLACE"""
_DIVIDER = "======="
_FORM = f"Each block is `<<<<<<< SEARCH`, the old lines, one `{_DIVIDER}`, the new lines, and `>>>>>>> REPLACE`"


def found_in(text: str) -> bool:
    return any(OPENING.fullmatch(line) or CLOSING.fullmatch(line) for line in split_lines(text))


def apply(source: Source, text: str) -> Source:
    """All the blocks of a reply, in order. Raises Rejected if any is malformed or does not fit."""
    for block in _blocks(text):
        search, replacement, at = _located(source.lines, block)
        lines = source.lines
        new = _reindented(replacement, search, lines[at : at + len(search)])
        _check_dividers(source, search, new)
        head = "".join(lines[:at])
        head += source.newline if head and not head.endswith(("\n", "\r")) else ""
        source = source.with_text(
            head + "".join(new).replace("\n", source.newline) + "".join(lines[at + len(search) :])
        )
    return source


def _blocks(text: str) -> list[list[str]]:
    """The lines between each pair of markers."""
    blocks: list[list[str]] = []
    is_open = False
    for line in split_lines(text):
        if OPENING.fullmatch(line) or CLOSING.fullmatch(line):
            if is_open == bool(OPENING.fullmatch(line)):
                raise Rejected(f"a block lacks its {'last' if is_open else 'first'} line. {_FORM}")
            if is_open := not is_open:
                blocks.append([])
        elif is_open:
            blocks[-1].append(line)
    if is_open:
        raise Rejected(f"a block lacks its last line. {_FORM}")
    return blocks


def _located(lines: list[str], block: list[str]) -> tuple[list[str], list[str], int]:
    """The old lines, the new ones, and the place. A heading's underline looks like the divider, so the file decides."""
    dividers = [number for number, line in enumerate(block) if line.rstrip() == _DIVIDER]
    if not dividers:
        raise Rejected(f"a block has no divider. {_FORM}")
    for strip in (str.rstrip, str.strip):
        have = list(map(strip, lines))
        for divider in reversed(dividers):
            wanted = list(map(strip, block[:divider]))
            places = [n for n in range(len(have)) if have[n : n + len(wanted)] == wanted] if wanted else [len(lines)]
            if len(places) > 1:
                raise Rejected(
                    f"the SEARCH text that starts `{wanted[0].strip()}` matches {len(places)} places; add lines to it"
                )
            # Where the file goes on with an underline, so does the SEARCH text, and the rest of that is wrong.
            if places and not (divider != dividers[-1] and divider and have[places[0] + divider :][:1] == [_DIVIDER]):
                return block[:divider], block[divider + 1 :], places[0]
    raise Rejected(f"the SEARCH text that starts `{block[0].strip()}` is not in the file; copy whole lines exactly")


def _reindented(new: list[str], search: list[str], actual: list[str]) -> list[str]:
    """`new` in the file's indentation, where the SEARCH text had another."""
    pairs = [(indent_of(theirs), indent_of(ours)) for theirs, ours in zip(search, actual, strict=True) if ours.strip()]
    first = next((indent_of(line) for line in new if line.strip()), "")
    if all(theirs == ours for theirs, ours in pairs) or first == pairs[0][1] != pairs[0][0]:
        return new
    levels = dict(pairs)
    tabs = any("\t" in ours for ours in levels.values()) and not any("\t" in theirs for theirs in levels)

    def moved(number: int, line: str) -> str:
        indent = indent_of(line)
        if number == 0 and indent == pairs[0][0]:  # a reply often loses the indentation of its first line alone
            return pairs[0][1] + line.lstrip(" \t")
        known = max((each for each in levels if indent.startswith(each)), key=len, default=None)
        if known is None:
            raise Rejected("its indentation is not the file's. Copy whole lines exactly")
        deeper = indent.removeprefix(known)
        return levels[known] + ("\t" * -(-len(deeper) // 4) if tabs else deeper) + line.lstrip(" \t")

    return [moved(number, line) if line.strip() else line for number, line in enumerate(new)]


def _check_dividers(source: Source, search: Sequence[str], new: Sequence[str]) -> None:
    """One more than the old lines had must be the underline of a heading."""
    old = [line.rstrip() for line in search].count(_DIVIDER)
    places = [number for number, line in enumerate(new) if line.rstrip() == _DIVIDER]
    underlines = any(line.rstrip() == _DIVIDER for line in source.lines)
    for number in places if len(places) > old else ():
        title, is_last = new[number - 1].strip() if number else "", number == len(new) - 1
        fits = len(title) == len(_DIVIDER) or (not is_last and (underlines or len(title) < len(_DIVIDER)))
        if not (fits and re.fullmatch(r"\w[^=;(){}]*", title)):
            raise Rejected(f"a block has a second divider. {_FORM}")
