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

_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, blob TEXT, first INTEGER, last INTEGER);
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
    entries = (entry.split(None, 3) for entry in git.fields("ls-tree", "-r", "-z", "--full-tree", tree))
    blobs = {
        os.fsencode(path): blob
        for mode, _, blob, path in entries
        if mode.startswith("100") and paths.is_python(path) and not paths.is_test_code(path)
    }

    def ask(db: sqlite3.Connection) -> list[Hit]:
        _update(db, blobs, read)
        order = "bm25(definitions, 6, 1), path, name"
        rows = db.execute(f"SELECT path, name FROM definitions(?) ORDER BY {order} LIMIT ?", (query, count))
        return list(dict.fromkeys(Hit(os.fsdecode(path), name) for path, name in rows))

    return fulltext.cached(_file(git), _SCHEMA, ask)


def _file(git: Git) -> Path:
    repository = os.fsencode((git.root / git.text("rev-parse", "--git-common-dir")).resolve())
    return (
        platformdirs.user_cache_path("loopdev") / "index" / f"{hashlib.sha256(repository).hexdigest()[:32]}.{_VERSION}"
    )


def _update(db: sqlite3.Connection, blobs: dict[bytes, str], read: Callable[[str], str]) -> None:
    missing, free = dict(blobs), 1
    for path, blob, first, last in db.execute("SELECT * FROM files").fetchall():
        if missing.get(path) == blob:
            del missing[path]
            free = max(free, last + 1)
        else:
            db.execute("DELETE FROM definitions WHERE rowid BETWEEN ? AND ?", (first, last))
            db.execute("DELETE FROM files WHERE path = ?", (path,))
    for path, blob in missing.items():
        text, stem = read(os.fsdecode(path)).encode(errors="replace").decode(), path.decode(errors="replace")
        rows = [
            (number, f"{Path(stem).stem} {name} {fulltext.CAMEL.sub(' ', name)}", body, path, name)
            for number, (name, body) in enumerate(_pieces(text), free)
        ]
        db.executemany("INSERT INTO definitions (rowid, title, body, path, name) VALUES (?, ?, ?, ?, ?)", rows)
        db.execute("INSERT INTO files VALUES (?, ?, ?, ?)", (path, blob, free, free + len(rows) - 1))
        free += len(rows)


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
