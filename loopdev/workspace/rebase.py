"""Making an edit of a file as git stores it to the user's real file, which may hold more.

The real file keeps its line ends, what a clean filter strips, and the secrets that a snapshot masks.
"""

import json
from difflib import SequenceMatcher
from itertools import product
from typing import Any

from loopdev.errors import LoopdevError

Hunk = tuple[int, int, list[bytes]]  # a slice of the old lines, and what replaces it


class Overlap(LoopdevError):
    """The edit changes a line that the real file has in another form."""


def rebased(path: str, real: bytes, old: bytes, new: bytes) -> bytes:
    """`real`, with the change from `old` to `new`. Raises Overlap."""
    if real == old:
        return new
    if old == new:
        return real
    if path.endswith(".ipynb") and _bare(real.splitlines()) != _bare(old.splitlines()):
        try:
            return _notebook(real, old, new)
        except (ValueError, KeyError, TypeError):
            raise Overlap from None
    return _by_line(*(text.splitlines(keepends=True) for text in (real, old, new)))


def _by_line(real: list[bytes], old: list[bytes], new: list[bytes]) -> bytes:
    ends = [line.endswith(b"\r\n") for line in real if line.endswith(b"\n")]
    newline = b"\r\n" if sum(ends) * 2 > len(ends) else b"\n"
    kept, theirs = dict[int, bytes](), list[Hunk]()
    for tag, start, stop, first, last in _opcodes(old, real):
        if tag == "equal":
            kept.update(zip(range(start, stop), real[first:last], strict=True))
        else:
            theirs.append((start, stop, real[first:last]))
    converted = any(line != old[number] for number, line in kept.items())
    ours = []
    for tag, start, stop, first, last in _opcodes(old, new):
        for at, end, lines in _parts((start, stop, new[first:last])) if tag != "equal" else ():
            replaced = kept.get(at, b"") if at < end else b""
            ending = replaced[len(replaced.rstrip(b"\r\n")) :] or newline
            ours.append((at, end, [_ended(line, ending) for line in lines] if converted or not kept else lines))
    merged, done = list[bytes](), 0
    for start, stop, lines in sorted([*theirs, *ours], key=lambda hunk: hunk[:2]):
        if start < done:
            raise Overlap
        merged += [*(kept[number] for number in range(done, start)), *lines]
        done = stop
    merged += (kept[number] for number in range(done, len(old)))
    if merged and old and new and new[-1].endswith(b"\n") != old[-1].endswith(b"\n"):
        merged[-1] = merged[-1].rstrip(b"\r\n") + (newline if new[-1].endswith(b"\n") else b"")
    return b"".join(
        [*(line if line.endswith((b"\n", b"\r")) else line + newline for line in merged[:-1]), *merged[-1:]]
    )


def _parts(hunk: Hunk) -> list[Hunk]:
    """Line by line, so that what the real file has between two changed lines stays between them."""
    start, stop, lines = hunk
    heads = [(number, number + 1, lines[number - start : number - start + 1]) for number in range(start, stop - 1)]
    return [*heads, (max(start, stop - 1), stop, lines[len(heads) :])]


def _opcodes(before: list[bytes], after: list[bytes]) -> list[tuple[str, int, int, int, int]]:
    return list(SequenceMatcher(None, _bare(before), _bare(after)).get_opcodes())


def _bare(lines: list[bytes]) -> list[bytes]:
    return [line.rstrip(b"\r\n") for line in lines]


def _ended(line: bytes, newline: bytes) -> bytes:
    return line.rstrip(b"\r\n") + newline if line.endswith(b"\n") else line


def _notebook(real: bytes, old: bytes, new: bytes) -> bytes:
    """By cell. Stripped cells look so alike that a merge by line would give one the outputs of another."""
    theirs, before, after = map(json.loads, (real, old, new))
    cells = list(after["cells"])
    pairs = list(zip(theirs["cells"], before["cells"], strict=True))
    for index, origin in _origins(*(["".join(cell["source"]) for cell in each["cells"]] for each in (before, after))):
        cells[index] = _with_stripped(*pairs[origin], cells[index])
    merged = {**_with_stripped(theirs, before, after), "cells": cells}
    text = json.dumps(merged, indent=1, ensure_ascii=False).encode() + b"\n"
    return text.replace(b"\n", b"\r\n") if real.endswith(b"\r\n") else text


def _origins(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """For each cell that was there before, its index now and its index then."""
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    pairs = {block.b + offset: block.a + offset for block in blocks for offset in range(block.size)}

    def likeness(pair: tuple[int, int]) -> float:
        return SequenceMatcher(None, after[pair[0]], before[pair[1]]).ratio()

    new = [now for now in range(len(after)) if now not in pairs]
    gone = [then for then in range(len(before)) if then not in pairs.values()]
    for now, then in sorted(product(new, gone), key=likeness)[::-1]:
        in_its_place = now == then and len(before) == len(after)
        if now not in pairs and then not in pairs.values() and (in_its_place or likeness((now, then)) > 0.6):
            pairs[now] = then
    return list(pairs.items())


def _with_stripped(real: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`new`, with each value that the filter had changed or taken out."""
    merged = dict(new)
    for key, value in real.items():
        if all(isinstance(each.get(key), dict) for each in (real, old, new)):
            merged[key] = _with_stripped(value, old[key], new[key])
        elif key not in old or (value != old[key] and key in new):
            if key == "source" and new[key] != old[key]:
                raise Overlap
            merged[key] = value
    return {key: merged[key] for key in (*real, *merged) if key in merged}
