"""What the searches by SQLite's FTS5 have in common."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

MAX_WORDS = 40
# What an index has of each file: a stamp that changes with it, and its span of rows.
FILES = "CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, first INTEGER, last INTEGER);"
CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COMMON = re.compile(
    "a|add|allow|an|and|are|as|at|be|by|can|do|does|fix|for|from|if|in|instead|is|it|make|new|no|not|of|on|or|should|so|"
    "support|that|the|this|to|use|when|with"
)


def terms(request: str) -> list[str]:
    """Its dotted names and its telling words. None holds a character of the query language."""
    words = dict.fromkeys(re.findall(r"[^\W_]+", f"{request} {CAMEL.sub(' ', request)}".lower()))
    names = re.findall(r"\b[^\W_]+(?:[._]+[^\W_]+)+", request)
    return [*names, *(word for word in words if not _COMMON.fullmatch(word))][:MAX_WORDS]


def any_of(wanted: Iterable[str]) -> str:
    return " OR ".join(f'"{term}"' for term in wanted)


def cached(file: Path, schema: str, work: Callable[[sqlite3.Connection], T]) -> T:
    """In one transaction, since runs share an index. It is a cache: where it cannot be used, memory stands in."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return within(file, schema, work)
    except (OSError, sqlite3.Error) as error:
        with suppress(OSError):
            if not isinstance(error, sqlite3.OperationalError):  # damaged, and not merely busy
                file.unlink()
        return within(":memory:", schema, work)


def within(file: Path | str, schema: str, work: Callable[[sqlite3.Connection], T]) -> T:
    with closing(sqlite3.connect(file, timeout=20, isolation_level=None)) as db:
        db.executescript(f"{schema} BEGIN IMMEDIATE;")
        found = work(db)
        db.execute("COMMIT")
    return found


def update(
    db: sqlite3.Connection,
    table: str,
    columns: Sequence[str],
    present: Mapping[bytes, str],
    rows_of: Callable[[bytes], Iterable[Sequence[object]] | None],
) -> None:
    """Index the files whose stamps are new, and forget those that are gone. `rows_of` gives None to leave one out."""
    known = dict(db.execute("SELECT path, stamp FROM files"))
    if present == known:
        return
    for path, _ in known.items() - present.items():
        span = db.execute("SELECT first, last FROM files WHERE path = ?", (path,)).fetchone()
        db.execute(f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?", span)
        db.execute("DELETE FROM files WHERE path = ?", (path,))
    insert = f"INSERT INTO {table} (rowid, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})"
    (free,) = db.execute("SELECT coalesce(max(last), 0) + 1 FROM files").fetchone()
    for path, stamp in sorted(present.items() - known.items()):
        if (found := rows_of(path)) is not None:
            rows = [(number, *row) for number, row in enumerate(found, free)]
            db.executemany(insert, rows)
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?)", (path, stamp, free, free + len(rows) - 1))
            free += len(rows)


def passages(text: str, size: int) -> list[str]:
    """Pieces of up to `size` characters, cut at a paragraph, a line or a word where there is one."""
    found = re.findall(
        rf"(?s)\S(?:.{{0,{size - 1}}}\Z|.{{0,{size - 1}}}\n\n|.{{0,{size - 1}}}\n|.{{0,{size - 1}}}\s|.{{{size - 1}}})",
        text,
    )
    return [each.strip() for each in found]
