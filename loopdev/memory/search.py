"""Ranked search over a vault's notes, and over those that wait to enter it."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopdev import fulltext, text_files
from loopdev.errors import BadInput
from loopdev.memory import notes
from loopdev.memory.notes import Note

MAX_BYTES = 5_000_000  # a larger file is left out
PASSAGE = 900  # characters
CANDIDATES = 30
WEAKEST = 0.3  # of the best one's score

_SCHEMA = f"""
{fulltext.FILES}
CREATE VIRTUAL TABLE IF NOT EXISTS notes USING fts5(title, body, path UNINDEXED, scope UNINDEXED, tokenize=porter);
"""
# Ordered by `rank` alone, FTS5 sorts before it reads a passage, and so reads only the best.
_RANKED = """
SELECT title, body, path, -rank, highlight(notes, 0, char(1), char(2)) || highlight(notes, 1, char(1), char(2))
FROM notes(?, 'bm25(3, 1)') WHERE scope IN (SELECT value FROM json_each(?)) ORDER BY rank LIMIT ?
"""
_DAILY = f"{notes.HOME}/{notes.DAILY}".encode()
_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n---\n")

Row = tuple[str, str, str]  # title, body, scope


@dataclass(frozen=True)
class Found:
    """`path` is within the vault, and empty for a note in the outbox."""

    title: str
    text: str
    path: str


def search(root: Path, index: Path, waiting: Sequence[Note], request: str, scopes: Sequence[str]) -> list[Found]:
    """Best first. One word in common is chance, unless the request has hardly any other."""
    if not (terms := fulltext.terms(request)):
        return []

    def ask(db: sqlite3.Connection) -> list[Found]:
        _update(db, root)
        db.execute("SAVEPOINT outbox")
        db.executemany("INSERT INTO notes VALUES (?, ?, '', ?)", [(n.title, n.text, n.scope) for n in waiting])
        rows = db.execute(_RANKED, (fulltext.any_of(terms), json.dumps(scopes), CANDIDATES)).fetchall()
        db.execute("ROLLBACK TO outbox")
        least = 2 if len(terms) > 3 else 1
        near = [row for row in rows if len(set(re.findall("\x01(.*?)\x02", row[4].lower()))) >= least]
        # In a vault of a few notes every word is a common one, and the scores say nothing.
        floor = near[0][3] * WEAKEST if len(rows) == CANDIDATES and near else 0
        return [Found(title, body, os.fsdecode(path)) for title, body, path, score, _ in near if score >= floor]

    return fulltext.cached(index, _SCHEMA, ask)


def _update(db: sqlite3.Connection, root: Path) -> None:
    def rows(path: bytes) -> Iterator[tuple[object, ...]] | None:
        try:
            text = text_files.words_in(root / os.fsdecode(path), MAX_BYTES)
        except BadInput:
            return None
        return ((*row, path) for row in _rows(path.decode(errors="replace"), text))

    fulltext.update(db, "notes", ("title", "body", "scope", "path"), dict(_files(os.fsencode(root), b"")), rows)


def _files(folder: bytes, prefix: bytes) -> Iterator[tuple[bytes, str]]:
    """As Obsidian sees them: no hidden folder. A link could lead out of the vault, and is not followed."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + entry.name
            if entry.name.startswith(b".") or name == _DAILY:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path, name + b"/")
            elif name.lower().endswith(b".md") and entry.is_file(follow_symlinks=False):
                try:  # not `suppress`, which costs as much as the `stat`
                    facts = entry.stat()
                except OSError:
                    continue
                if facts.st_size <= MAX_BYTES:
                    yield name, f"{facts.st_mtime_ns} {facts.st_size}"


def _rows(path: str, text: str) -> Iterator[Row]:
    """A passage for each heading. One of the user's own notes has no scope, and serves every run."""
    stem = Path(path).stem
    for part in re.split(r"(?m)^(?=#{1,6} )", _FRONT_MATTER.sub("", text)):
        heading, _, body = part.partition("\n") if re.match(r"#+ ", part) else ("", "", part)
        title, scope = heading.lstrip("# "), ""
        if path.startswith(f"{notes.HOME}/") and (origin := notes.ORIGIN.search(body)):
            logged = stem in notes.LOGS.values()
            scope, body = origin["job"] + (f" {origin['project']}" if logged else ""), notes.ORIGIN.sub("", body)
            title, body = notes.as_written(title), notes.as_written(body)
        elif title != stem:
            title = f"{stem}: {title}" if title else stem
        yield from ((title, passage, scope) for passage in fulltext.passages(body, PASSAGE))
