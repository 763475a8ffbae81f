"""Reading a repository's own files, within bounds. One that cannot be read is as good as empty."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli
import yaml

from loopdev import text_files
from loopdev.errors import BadInput

MAX_BYTES = 500_000
MAX_NESTING = 50


def text(root: Path, path: str) -> str:
    try:
        if not (root / path).resolve().is_relative_to(root.resolve()):
            return ""
        return text_files.with_plain_line_ends(text_files.structured(text_files.read_bytes(root / path, MAX_BYTES)))
    except (BadInput, OSError, ValueError, RuntimeError):
        return ""


def document(root: Path, path: str) -> dict[str, Any]:
    """Of TOML, JSON or YAML. Every scalar of YAML is a string, as it was written."""
    parsers: dict[str, Callable[[str], Any]] = {".toml": tomli.loads, ".json": json.loads}
    try:
        return mapping(parsers.get(Path(path).suffix, _yaml)(text(root, path)))
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


def _yaml(source: str) -> Any:
    loader, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
    for event in yaml.parse(source, loader):  # it does not recurse, and loading does
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            return None
    return next(reversed(list(yaml.load_all(source, loader))), None)


def mapping(value: object, *keys: str) -> dict[str, Any]:
    """The table that `keys` lead to, with what YAML's `<<` merges into it."""
    if not isinstance(value, dict):
        return {}
    merged = {key: each for other in items(value.get("<<")) if isinstance(other, dict) for key, each in other.items()}
    whole = {key: each for key, each in {**merged, **value}.items() if key != "<<"}
    return mapping(whole.get(keys[0]), *keys[1:]) if keys else whole


def items(value: object) -> list[Any]:
    """Where one item may stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def strings(value: object) -> list[str]:
    return [each for item in items(value) for each in items(item) if isinstance(each, str)]


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def variables(value: object) -> dict[str, str]:
    return {name: each for name, each in mapping(value).items() if isinstance(each, str)}


def is_true(value: object) -> bool:
    return string(value).lower() in ("true", "yes")
