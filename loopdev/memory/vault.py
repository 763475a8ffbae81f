"""A folder of Markdown that is only ever added to. Every note goes through the outbox, so that none is lost."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs
from filelock import FileLock

from loopdev import atomic
from loopdev.memory import notes, search
from loopdev.memory.notes import Job, Note
from loopdev.memory.search import Found

log = logging.getLogger(__name__)

LOCK_SECONDS = 20
_INDEX_VERSION = 2


@dataclass(frozen=True)
class Vault:
    """One that is not `ours` is never created: it may be on a disk that is not mounted."""

    root: Path
    ours: bool

    @classmethod
    def named(cls, folder: str | None) -> "Vault":
        if folder:
            return cls(Path(folder).expanduser().resolve(), ours=False)
        return cls(platformdirs.user_data_path("loopdev") / "vault", ours=True)

    @property
    def outbox(self) -> Path:
        return platformdirs.user_state_path("loopdev") / "outbox" / self._id

    def search(self, request: str, job: Job, project: str) -> list[Found]:
        waiting = [note for _, note in self._waiting()]
        if not (waiting or self.root.is_dir()):
            return []
        return search.search(self.root, self._index, waiting, request, ("", job, f"{job} {notes.plain(project)}"))

    def keep(self, new: Sequence[Note]) -> None:
        """Raises OSError only if the outbox cannot be written either."""
        try:
            for note in new:
                atomic.write(self.outbox / f"{note.mark[1:]}.json", f"{note.model_dump_json()}\n".encode())
        except OSError:
            self._flush(new)
            return
        try:
            self._flush(())
        except OSError as error:
            log.warning("The vault cannot be written (%s), so its notes wait in %s", error, self.outbox)

    def _flush(self, more: Sequence[Note]) -> None:
        home = self.root / notes.HOME
        home.mkdir(parents=self.ours, exist_ok=True)
        with FileLock(home / ".lock", timeout=LOCK_SECONDS):
            for file, note in self._waiting():
                self._write(note)
                file.unlink(missing_ok=True)
            for note in more:
                self._write(note)

    def _write(self, note: Note) -> None:
        """Each step is safe to repeat, so a crash before the outbox is emptied doubles nothing."""
        home = self.root / notes.HOME
        if note.kind in notes.LOGS:
            page, anchor = home / f"{notes.LOGS[note.kind]}.md", f"#{note.mark}"
            _add(page, notes.front_matter(kind=note.kind), note.entry(), note.mark)
        else:
            page, anchor = self._page_for(note), ""
            _add(page, note.page(), note.origin, note.mark)
        link = f"[[{page.relative_to(self.root).with_suffix('').as_posix()}{anchor}|{note.name}]]"
        pointer = f"- {note.kind.capitalize()}: {link}, from run {notes.plain(note.run)} {note.mark}\n"
        _add(home / notes.DAILY / f"{note.day}.md", notes.front_matter(kind="daily"), pointer, note.mark)

    def _page_for(self, note: Note) -> Path:
        """The page that already says it, or else a new one."""
        folder = self.root / notes.HOME / notes.FOLDERS[note.kind]
        for found in search.search(self.root, self._index, (), note.text, (note.scope,)):
            if note.repeats(found.text):
                return self.root / found.path
        pages = (folder / f"{note.name}{f' {number}' if number > 1 else ''}.md" for number in count(1))
        return next(page for page in pages if not os.path.lexists(page) or note.mark.encode() in page.read_bytes())

    def _waiting(self) -> Iterator[tuple[Path, Note]]:
        for file in sorted(self.outbox.glob("*.json")):
            try:
                with suppress(FileNotFoundError):  # another run has just flushed it
                    yield file, Note.model_validate_json(file.read_bytes())
            except (OSError, ValueError):
                log.warning("%s is damaged, or of a later loopdev, and is left where it is.", file)

    @property
    def _index(self) -> Path:
        return platformdirs.user_cache_path("loopdev") / "notes" / f"{self._id}.{_INDEX_VERSION}"

    @property
    def _id(self) -> str:
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:32]


def _add(page: Path, opening: str, text: str, mark: str) -> None:
    """Whatever a person has written in the page stays as it is."""
    if not page.exists():
        atomic.write(page, opening.encode())
    if mark.encode() not in (old := page.read_bytes()):
        with page.open("ab") as file:
            file.write((b"\n" if not old.endswith(b"\n") else b"") + text.encode())
            file.flush()
            os.fsync(file.fileno())
