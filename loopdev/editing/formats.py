"""Whether a file of data or settings still parses."""

import configparser
import json
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath
from xml.parsers import expat

import tomli

from loopdev.errors import Rejected


def _yaml(text: str) -> None:
    """Composed and not loaded, so that a tag such as `!Ref` is no fault."""
    import yaml

    try:
        list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _json_lines(text: str) -> None:
    for line in filter(str.strip, text.split("\n")):
        json.loads(line)


def _ini(text: str) -> None:
    configparser.RawConfigParser(strict=False, allow_no_value=True).read_string(text)


def _xml(text: str) -> None:
    expat.ParserCreate().Parse(text.encode(errors="replace").decode(), True)


_PARSERS: dict[str, tuple[str, Callable[[str], object]]] = {
    **dict.fromkeys((".json", ".ipynb", ".geojson", ".webmanifest"), ("JSON", json.loads)),
    **dict.fromkeys((".jsonl", ".ndjson"), ("JSON Lines", _json_lines)),
    **dict.fromkeys((".yaml", ".yml", ".cff"), ("YAML", _yaml)),
    **dict.fromkeys((".xml", ".svg", ".xsd", ".csproj", ".plist"), ("XML", _xml)),
    **dict.fromkeys((".ini", ".cfg"), ("INI", _ini)),
    ".toml": ("TOML", tomli.loads),
}
_PYPROJECT = ("TOML", tomllib.loads)  # pip and pytest read it with this, which knows TOML 1.1 only from Python 3.15


def has_parser(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _PARSERS


def problem(path: str, text: str) -> str:
    """Why it does not parse, or nothing."""
    if not has_parser(path):
        return ""
    file = PurePosixPath(path)
    name, parse = _PYPROJECT if file.name == "pyproject.toml" else _PARSERS[file.suffix.lower()]
    try:
        parse(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError, configparser.Error, expat.ExpatError) as error:
        return f"not valid {name}: {' '.join(str(error).split())[:300]}"
    return ""


def check(path: str, before: str, after: str) -> None:
    """Raises Rejected. A file that did not parse before is in a dialect, such as JSON with comments, or a template."""
    dialect = problem(path, before) if before.strip() else _is_dialect(path, after)
    if not dialect and (found := problem(path, after)):
        raise Rejected(f"{path} would be {found}")


def _is_dialect(path: str, text: str) -> bool:
    with_comments = any(word in path for word in ("tsconfig", "jsconfig", ".vscode/", "devcontainer", "eslintrc"))
    return with_comments or path.endswith((".cfg", ".ini")) or ("templates/" in path and ("{{" in text or "{%" in text))
