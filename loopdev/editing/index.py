"""A ranked full-text search over a tree's Python definitions. The index is a cache: losing it costs only time."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from loopdev import fulltext
from loopdev.workspace import paths
from loopdev.workspace.git import Git

_VERSION = 2
_SCHEMA = f"""
{fulltext.FILES}
CREATE VIRTUAL TABLE IF NOT EXISTS definitions USING fts5(title, body, path UNINDEXED, name UNINDEXED, tokenize=porter);
"""
# By its lines, not its syntax: that is ten times as quick, and a false name in a string does a search no harm.
_OPENING = re.compile(r"(?m)^([ \t]*)(class|def|async def) +(\w+)")


@dataclass(frozen=True)
class Hit:
    """`name` is dotted, and empty for what comes before a file's first definition."""

    path: str
    name: str


def search(git: Git, tree: str, read: Callable[[str], str], request: str, count: int) -> list[Hit]:
    """The best `count`, outside the tests. `read` gives the text of a file of `tree`."""
    if not (query := fulltext.any_of(fulltext.terms(request))):
        return []
    blobs = {
        os.fsencode(path): blob
        for path, (mode, blob) in git.entries(tree).items()
        if mode.startswith("100") and paths.is_python(path) and not paths.is_test_code(path)
    }

    def ask(db: sqlite3.Connection) -> list[Hit]:
        _update(db, blobs, read)
        order = "bm25(definitions, 6, 1), path, name"
        rows = db.execute(f"SELECT path, name FROM definitions(?) ORDER BY {order} LIMIT ?", (query, count))
        return list(dict.fromkeys(Hit(os.fsdecode(path), name) for path, name in rows))

    return fulltext.cached(_file(git), _SCHEMA, ask)


def _file(git: Git) -> Path:
    repository = os.fsencode(git.folder)
    return (
        platformdirs.user_cache_path("loopdev") / "index" / f"{hashlib.sha256(repository).hexdigest()[:32]}.{_VERSION}"
    )


def _update(db: sqlite3.Connection, blobs: dict[bytes, str], read: Callable[[str], str]) -> None:
    def rows(path: bytes) -> Iterator[tuple[object, ...]]:
        text, stem = read(os.fsdecode(path)).encode(errors="replace").decode(), Path(path.decode(errors="replace")).stem
        return ((f"{stem} {name} {fulltext.CAMEL.sub(' ', name)}", body, path, name) for name, body in _pieces(text))

    fulltext.update(db, "definitions", ("title", "body", "path", "name"), blobs, rows)


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    """Each class's head, method and function, by its name. A function holds what is nested in it."""
    around: list[tuple[int, str, str]] = []
    name, start = "", 0
    for match in _OPENING.finditer(text):
        around = [each for each in around if each[0] < len(match[1])]
        if all(kind == "class" for _, kind, _ in around):
            yield name, text[start : match.start()]
            around.append((len(match[1]), match[2], match[3]))
            name, start = ".".join(each[2] for each in around), match.start()
    yield name, text[start:]
