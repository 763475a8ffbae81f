"""A run's folder: its ledger, its lock, and the views rendered from it."""

import json
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from loopdev.errors import BadInput, unknown
from loopdev.ledger import views, word_diff
from loopdev.ledger.events import Started
from loopdev.ledger.ledger import CannotRecord, Ledger
from loopdev.ledger.store import FileStore, Store, hide_from_tools
from loopdev.ledger.summary import Summary
from loopdev.scorer.saved import to_json

LEDGER, LOCK, PLAN = "ledger.jsonl", "run.lock", "PLAN.md"
VIEWS = ("PROCESS.md", "loop-run-log.md", "loop-budget.md", "DESIGN.md", PLAN, "REVIEW.md", "FINAL_REPORT.md")
WORDS = "WORDS.diff"
# What a run of any kind may replace. Its logs are only added to.
_WRITTEN = (
    *(LEDGER, WORDS, *VIEWS, "report-[0-9]*.json", "report.html"),
    *("PULL_REQUEST.md", "ANSWER.md", "SHARED_UNDERSTANDING.md", "original", "round-[0-9]*"),
)
RUNS = Path(".loopdev", "runs")

Open = Callable[[Path], Store]  # the store of the ledger that is at a path


def new_id(folder: Path | None = None) -> str:
    """That of `folder`, if it was made for a run and named after it."""
    if folder and re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", folder.name):
        return folder.name
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def make(path: Path) -> None:
    """A folder for a run, which ignores itself."""
    if taken := [each.name for pattern in _WRITTEN for each in path.glob(pattern)]:
        raise BadInput(f"{path} already holds {taken[0]}, which a run would overwrite. Pass another --run-dir.")
    with _writing():
        path.mkdir(parents=True, exist_ok=True)
        if not any(path.iterdir()):
            hide_from_tools(path)


def listed(home: Path) -> list[Path]:
    """The runs of the project at `home`, oldest first."""
    ledgers = sorted((home / RUNS).glob(f"*/{LEDGER}"), key=lambda file: (file.parent.name[:15], file.stat().st_mtime))
    return [file.parent for file in ledgers]


def find(home: Path, name: str | None) -> Path:
    """By its folder, its id, or a part of its id. None means the latest."""
    if name and (given := Path(name.removesuffix(LEDGER) or ".")) and (given / LEDGER).is_file():
        return given.absolute()
    if not (known := listed(home)):
        what = f"{name} is not a run's folder, and there" if name else "there"
        raise BadInput(f'{what} is no run in {home / RUNS}. To start one, type: loopdev --budget 2.00 "feature"')
    found = [path for path in known if name in path.name] if name else known[-1:]
    if len(found) > 1:
        raise BadInput(f"{name!r} is a part of {len(found)} runs' ids. To see them, type: loopdev runs")
    if not found:
        hint = unknown("run", name or "", (path.name for path in known)).partition(" Choose from")[0]
        raise BadInput(f"{hint} To see them, type: loopdev runs")
    return found[0]


def is_running(path: Path) -> bool:
    try:
        with FileLock(path / LOCK, timeout=0):
            return False
    except OSError as error:  # a folder that cannot be written has no run in it
        return isinstance(error, Timeout)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    ledger: Ledger

    @classmethod
    @contextmanager
    def start(cls, path: Path, started: Started, store: Open) -> Iterator["RunFolder"]:
        """Begin a run, and hold it for the length of the block."""
        make(path)
        with _held(path):
            make(path)  # again, now that no other run can come between
            folder = cls(path, Ledger(store(path / LEDGER)))
            with _writing():
                folder.ledger.append(started)
            yield folder
            folder.render()

    @classmethod
    def read(cls, path: Path, store: Open = FileStore) -> "RunFolder":
        """To look at. Only the holder of a run may add to its ledger."""
        try:
            ledger = Ledger(store(path / LEDGER))
        except (BadInput, OSError) as error:
            raise BadInput(f"{path / LEDGER}: {error}") from None
        if not ledger.events:
            raise BadInput(f"{path / LEDGER} is empty: that run ended before it began, and spent nothing.")
        return cls(path, ledger)

    @classmethod
    @contextmanager
    def hold(cls, path: Path, store: Open = FileStore) -> Iterator["RunFolder"]:
        """An earlier run, to add to."""
        with _held(path):
            folder = cls.read(path, store)
            yield folder
            folder.render()

    @property
    def name(self) -> str:
        """What a command calls it."""
        return self.path.name if self.path.parent.parts[-2:] == RUNS.parts else str(self.path)

    def summary(self) -> Summary:
        return Summary.of(self.ledger)

    def render(self) -> None:
        """Bring every view up to date with the ledger. They can be made again, so a full disk may lose them."""
        run = self.summary()
        with suppress(OSError):
            for name in VIEWS:
                theirs = name == PLAN and run.started.options.get("plan_only") and (self.path / name).exists()
                if not theirs and (text := views.render(name, run=run)):
                    (self.path / name).write_text(text + "\n", encoding="utf-8")
            for iteration in run.iterations:
                report = json.dumps(to_json(iteration.report), indent=2)
                (self.path / f"report-{iteration.number}.json").write_text(report + "\n", encoding="utf-8")
            if run.started.job == "write" and run.best:
                hunks = word_diff.of_iteration(self.ledger, run.best.number)
                (self.path / WORDS).write_text("\n".join(map(str, hunks)), encoding="utf-8")


@contextmanager
def _held(path: Path) -> Iterator[None]:
    """The system releases the lock however its holder dies."""
    lock = FileLock(path / LOCK, timeout=1)  # long enough to outlast a look by `is_running`
    with _writing():
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(
                f"{path} is in use by another loopdev. To follow it, type: loopdev show --wait {path}"
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (OSError, CannotRecord) as error:
        raise BadInput(
            f"cannot write the run's folder: {error.__cause__ or error}. Make room, or use a folder that is writable."
        ) from None
