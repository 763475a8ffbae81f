"""A ranked full-text search over a tree's definitions. The index is a cache: losing it costs only time."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from loopdev import fulltext
from loopdev.languages import registry
from loopdev.languages.registry import language_of
from loopdev.workspace.git import Git

_VERSION = 2
_SCHEMA = f"""
{fulltext.FILES}
CREATE VIRTUAL TABLE IF NOT EXISTS definitions USING fts5(title, body, path UNINDEXED, name UNINDEXED, tokenize=porter);
"""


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
        if mode.startswith("100") and registry.has_outline(path) and not registry.is_test_code(path)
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
        return (
            (f"{stem} {name} {fulltext.CAMEL.sub(' ', name)}", body, path, name)
            for name, body in language_of(os.fsdecode(path)).passages(text)
        )

    fulltext.update(db, "definitions", ("title", "body", "path", "name"), blobs, rows)
