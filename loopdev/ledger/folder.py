"""A run's folder: its ledger, and the views rendered from it."""

import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import JsonValue

from loopdev.errors import BadInput
from loopdev.ledger.events import Started
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import FileStore
from loopdev.ledger.summary import Summary
from loopdev.money import dollars
from loopdev.scorer.saved import to_json

LEDGER = "ledger.jsonl"
VIEWS = ("PROCESS.md", "loop-run-log.md", "loop-budget.md", "DESIGN.md", "PLAN.md", "REVIEW.md", "FINAL_REPORT.md")

_templates = Environment(
    loader=PackageLoader("loopdev.ledger", "views"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["dollars"] = dollars
# Users' and models' words must stay text: no HTML, no remote image, no broken table row.
_templates.filters["text"] = lambda value: str(value).replace("<", "&lt;").replace("![", "!\\[")
_templates.filters["cell"] = lambda value: _templates.filters["text"](" ".join(str(value).split())).replace("|", "\\|")


@dataclass(frozen=True)
class RunFolder:
    path: Path
    ledger: Ledger

    @classmethod
    def start(
        cls,
        home: Path,
        chosen: Path | None,
        *,
        job: Literal["feature", "reports", "check"],
        task: str,
        budget: Decimal,
        options: dict[str, JsonValue],
    ) -> "RunFolder":
        """Begin a run in `chosen`, or else under `home`/.loopdev/runs."""
        now = datetime.now(UTC)
        run = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        path = chosen.absolute() if chosen else home / ".loopdev" / "runs" / run
        if taken := [name for name in (LEDGER, *VIEWS) if (path / name).exists()]:
            raise BadInput(f"{path} already holds {taken[0]}, which a run would overwrite. Pass another --run-dir.")
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not any(path.iterdir()):
                (path / ".gitignore").write_text("*\n")
            ledger = Ledger(FileStore(path / LEDGER))
            at = now.isoformat(timespec="seconds")
            ledger.append(Started(run=run, at=at, job=job, task=task, budget_usd=budget, options=options))
        except OSError as error:
            raise BadInput(f"cannot write the run's folder: {error}. Pass --run-dir with a writable one.") from error
        return cls(path, ledger)

    def render(self) -> Summary:
        """Bring every view up to date with the ledger. A view with nothing to show is not written."""
        run = Summary.of(self.ledger)
        for name in VIEWS:
            if text := _templates.get_template(f"{name}.j2").render(run=run).strip():
                (self.path / name).write_text(text + "\n", encoding="utf-8")
        for iteration in run.iterations:
            report = json.dumps(to_json(iteration.report), indent=2)
            (self.path / f"report-{iteration.number}.json").write_text(report + "\n", encoding="utf-8")
        return run
