"""A loop's memory: a Markdown file in the checkout, with a section for each run, as LoopFlow keeps it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from filelock import FileLock

from loopdev import atomic, leaks, text_files
from loopdev.errors import BadInput, Rejected
from loopdev.jobs.workflow.definition import Definition
from loopdev.ledger.steps import Taken
from loopdev.scorer.stop import Outcome
from loopdev.workspace import paths, worktree

MAX_BYTES = 20_000_000
MAX_RECALLED = 12_000  # characters, from its end
MAX_NOTES = 2000

_THEIR_WORD = {Outcome.READY: "success", Outcome.MAX_ITERS: "gate-exhausted", Outcome.BUDGET: "budget-exceeded"}


def recalled(checkout: Path, loop: Definition) -> str:
    path = _path(checkout, loop)
    text = text_files.words_in(path, MAX_BYTES) if path.exists() else ""
    return leaks.redact(text[-2 * MAX_RECALLED :])[-MAX_RECALLED:].strip()


def add(
    checkout: Path, loop: Definition, outcome: Outcome, iterations: int, usd: Decimal, steps: Sequence[Taken]
) -> None:
    """Raises BadInput or OSError."""
    marks = ", ".join(f"{step.id} ✗ ({step.failure})" if step.failure else f"{step.id} ✓" for step in steps)
    telling = [step for step in steps if step.failure] or [step for step in steps if step.kind == "step"] or steps
    notes = telling[-1].output.strip()[:MAX_NOTES] if telling else ""
    record = (
        f"\n## Run {datetime.now(UTC).isoformat(timespec='milliseconds').replace('+00:00', 'Z')}\n"
        f"- Outcome: {_THEIR_WORD.get(outcome, 'error')} (iterations used: {iterations})\n"
        f"- Cost: ${usd:.2f}\n- Steps: {marks or 'none finished'}\n" + (f"\n### Notes\n{notes}\n" if notes else "")
    )
    with FileLock(worktree.home() / ".memory.lock"):
        path = _path(checkout, loop)
        begun = path.exists() and path.stat().st_size
        text, encoding = text_files.read_text(path, MAX_BYTES) if begun else (f"# Loop memory: {loop.name}\n", "utf-8")
        record = leaks.redact(record).replace("\n", "\r\n" if "\r\n" in text else "\n")
        atomic.write(path, (text + record).encode(encoding, "replace"))


def _path(checkout: Path, loop: Definition) -> Path:
    name = loop.memory_file
    try:
        if paths.is_protected(name) or paths.is_env(name):
            raise Rejected(f"{name} is protected, and a model's words are written to the memory")
        return paths.inside(checkout, name)
    except Rejected as error:
        raise BadInput(f"the memory of {loop.name}: {error}. Name another file with `memory:`.") from None
