"""Opening a saved report."""

import json
from collections.abc import Mapping
from pathlib import Path

from loopdev.errors import BadInput
from loopdev.scorer import saved
from loopdev.scorer.report import Report

_SHAPE = (
    '{"tests": {"passed": 5, "failed": 0}, "findings": [{"severity": "HIGH", "axis": "security", "summary": "..."}]}'
)


def report_of(data: Mapping[str, object]) -> Report:
    try:
        return saved.parse(json.dumps(dict(data), default=str).encode(), "the report")
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"the report is not JSON: {error}") from None


def load_report(path: Path) -> Report:
    try:
        with path.open("rb") as file:
            data = file.read(saved.MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"cannot read {path}: {error.strerror}. To try the examples, type: loopdev demo --dry-run"
        ) from None
    if len(data) > saved.MAX_BYTES:
        raise BadInput(f"{path} is larger than {saved.MAX_BYTES:,} bytes, the limit for a report.")
    try:
        return saved.parse(data, str(path))
    except BadInput as error:
        raise BadInput(f"{error}\nA report looks like {_SHAPE}\nMend it, then type: loopdev score {path}") from None
