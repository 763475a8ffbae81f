"""The dependencies that a tree declares, in requirements files, project files, lock files and scripts."""

import ast
import configparser
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from loopdev.languages.change import ToolError
from loopdev.languages.python.syntax import outline

ENDINGS = (".txt", ".in", ".toml", ".lock", "setup.cfg", "setup.py", "Pipfile")

_REQUIREMENTS = re.compile(r"(?i)(?:^|/)(?:[^/]*(?:requirements|constraints)[^/]*|requirements/[^/]+)\.(?:txt|in)$")
_INCLUDE = re.compile(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)")
_SCRIPT = re.compile(r"(?m)^# /// script\r?\n((?:#(?: [^\r\n]*)?\r?\n)+?)# ///\r?$")


@dataclass(frozen=True)
class Dependency:
    path: str
    name: str
    specifier: str = ""
    url: str = ""

    @property
    def pin(self) -> str:
        return match[1] if (match := re.fullmatch(r"===?([^,*]+)", self.specifier)) else ""


def read_all(files: Collection[str], text: Callable[[str], str], strict: Collection[str | None]) -> list[Dependency]:
    """A manifest in `strict` that cannot be read is an error. Any other is passed over."""
    lists = [path for path in files if _REQUIREMENTS.search(path)]
    for path in lists:  # grows as it is read
        included = (
            posixpath.normpath(f"{posixpath.dirname(path) or '.'}/{name}") for name in _INCLUDE.findall(text(path))
        )
        lists += [name for name in dict.fromkeys(included) if name in files and name not in lists]
    found = []
    for path in files:
        name = PurePosixPath(path).name
        reader = (
            _requirements if path in lists else _lock if re.fullmatch(r"pylock.*\.toml", name) else _READERS.get(name)
        )
        try:
            found += [Dependency(path, *entry) for entry in reader(text(path))] if reader else []
        except (ValueError, TypeError, KeyError, AttributeError, configparser.Error) as error:
            if path in strict:
                raise ToolError(f"cannot read the dependencies in {path}: {error}") from None
    return found


def of_script(path: str, text: str) -> list[Dependency]:
    """From its inline metadata, which uv and pipx install. Raises ToolError."""
    block = _SCRIPT.search(text)
    try:
        lines = tomli.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []) if block else []
        return [Dependency(path, *entry) for entry in _parsed(lines)]
    except (ValueError, TypeError) as error:
        raise ToolError(f"cannot read the dependencies in {path}: {error}") from None


Entry = tuple[str, str, str]  # name, specifier, URL


def _parsed(lines: Iterable[object]) -> Iterator[Entry]:
    for line in lines:
        if isinstance(line, str) and line.strip():
            requirement = Requirement(line.strip())
            yield canonicalize_name(requirement.name), str(requirement.specifier), requirement.url or ""


def _requirements(text: str) -> Iterator[Entry]:
    for written in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"^(?:-e|--editable)\s+|(?:^|\s)#.*|\s--\w.*", "", written.strip()).strip()
        if re.match(r"[\w+]+://|git@|.*\.(?:whl|zip|tar\.gz)$", line) and " @ " not in line:
            yield "", "", line
        elif not line.startswith(("-", ".", "/")):
            yield from _parsed([line])


def _pyproject(text: str) -> Iterator[Entry]:
    document = tomli.loads(text)
    project, tools = document.get("project", {}), document.get("tool", {})
    groups = (
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *document.get("dependency-groups", {}).values(),
        document.get("build-system", {}).get("requires", []),
        tools.get("uv", {}).get("dev-dependencies", []),
        *tools.get("pdm", {}).get("dev-dependencies", {}).values(),
    )
    own = canonicalize_name(project.get("name", ""))
    yield from (entry for group in groups for entry in _parsed(group) if entry[0] != own)
    poetry = tools.get("poetry", {})
    tables = (
        poetry.get("dev-dependencies", {}),
        *(g.get("dependencies", {}) for g in (poetry, *poetry.get("group", {}).values())),
    )
    yield from _by_name(*tables)


def _by_name(*tables: dict[str, Any]) -> Iterator[Entry]:
    """Poetry's and Pipenv's form: a name, and a version or a table."""
    for name, value in (item for table in tables for item in table.items() if item[0] != "python"):
        for each in value if isinstance(value, list) else [value]:
            details = each if isinstance(each, dict) else {"version": each}
            version = re.sub(r"^[\^~](?=\d)", ">=", details.get("version", "").replace(" ", "")).strip("*")
            if "path" not in details:
                url = details.get("git") or details.get("url") or ""
                yield canonicalize_name(name), f"=={version}" if version[:1].isdigit() else version, url


def _lock(text: str) -> Iterator[Entry]:
    document = tomli.loads(text)
    for package in (*document.get("package", []), *document.get("packages", [])):
        source = {**package, **package.get("source", {})}
        if not source.keys() & {"editable", "virtual", "directory", "path"} and source.get("type") != "directory":
            url = (
                source.get("git")
                or source.get("vcs", {}).get("url")
                or (source.get("type") != "legacy" and source.get("url"))
            )
            yield (
                canonicalize_name(package["name"]),
                f"=={package['version']}" if "version" in package else "",
                url or "",
            )


def _pipfile(document: dict[str, Any]) -> Iterator[Entry]:
    return _by_name(*(document.get(key, {}) for key in ("packages", "dev-packages", "default", "develop")))


def _setup_cfg(text: str) -> Iterator[Entry]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    parser.read_string(text)
    extras = parser["options.extras_require"].values() if "options.extras_require" in parser else ()
    values = (parser.get("options", "install_requires", fallback=""), *extras)
    return _parsed(line for value in values for line in value.splitlines() if not line.startswith(("file:", "%")))


def _setup_py(text: str) -> Iterator[Entry]:
    """Only what is written out: the file is not run."""
    for node in ast.walk(outline.parse_or_empty(text)):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            lists = (each for each in ast.walk(node.value) if isinstance(each, ast.List))
            yield from _parsed(item.value for each in lists for item in each.elts if isinstance(item, ast.Constant))


_READERS: dict[str, Callable[[str], Iterator[Entry]]] = {
    "pyproject.toml": _pyproject,
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock"), _lock),
    "Pipfile": lambda text: _pipfile(tomli.loads(text)),
    "Pipfile.lock": lambda text: _pipfile(json.loads(text)),
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
}
