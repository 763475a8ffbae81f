"""Opening a saved report, and a rubric."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import tomli

from loopdev import settings, text_files
from loopdev.errors import BadInput, unknown
from loopdev.scorer import saved
from loopdev.scorer.report import Report
from loopdev.scorer.rubric import Rubric, rubric_of

RUBRICS = Path(__file__).parents[2] / "examples" / "rubrics"
_SHAPE = (
    '{"tests": {"passed": 5, "failed": 0}, "findings": [{"severity": "HIGH", "axis": "security", "summary": "..."}]}'
)


def report_of(data: Mapping[str, object], rubric: Rubric) -> Report:
    try:
        return saved.parse(json.dumps(dict(data), default=str), "the report", rubric)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"the report is not JSON: {error}") from None


def load_report(path: Path, rubric: Rubric) -> Report:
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
        return saved.parse(text_files.structured(data, "strict"), str(path), rubric)
    except UnicodeError as error:
        raise BadInput(f"{path} is not JSON in UTF-8 ({error}). Save the file as UTF-8.") from None
    except BadInput as error:
        raise BadInput(f"{error}\nA report looks like {_SHAPE}\nFix it, then type: loopdev score {path}") from None


def load_rubric(name: str | None) -> Rubric:
    """One of ours by its name, or the user's file of TOML, JSON or YAML."""
    ours = {file.stem: file for file in RUBRICS.glob("*.toml")}
    path = ours.get(name or "scholarly") or Path(name or "")
    if not path.is_file():
        raise BadInput(f"--rubric: there is no file {path}, and it is an {unknown('rubric', str(name), ours)}")
    data = _read_rubric(path)
    try:
        return rubric_of(data)
    except BadInput as error:
        raise BadInput(f"the rubric {path}: {error}. For an example, see {ours['scholarly']}") from None


def _read_rubric(path: Path) -> object:
    import yaml

    parsers: dict[str, Callable[[str], object]] = {".toml": tomli.loads, ".json": json.loads}
    try:
        return parsers.get(path.suffix.lower(), yaml.safe_load)(text_files.words_in(path, settings.MAX_BYTES))
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise BadInput(f"cannot read the rubric {path}: {error}") from None
