"""Where a repository keeps its Python project, and where that project keeps its modules."""

import configparser
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import tomli

from loopdev.errors import BadInput, Rejected
from loopdev.languages.python.files import (
    is_python,
    is_test_code,
    is_test_module,
)
from loopdev.workspace.source import Source

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt", "Pipfile", "environment.yml")


def pyproject(folder: Path) -> dict[str, Any]:
    """Empty where there is none that can be read."""
    with suppress(ValueError, Rejected, RecursionError):
        return tomli.loads(Source.read(folder / "pyproject.toml").text)
    return {}


def project_folder(checkout: Path, files: Collection[str], here: Path, wanted: str | None) -> str:
    """The folder that the tests run in, as a prefix for paths: empty, or ending in a slash.

    A subfolder is chosen only where the top is no project, and the user stands in it or it holds every test.
    """
    if wanted is not None:
        prefix = "".join(f"{part}/" for part in PurePosixPath(wanted).parts)
        if not any(file.startswith(prefix) for file in files):
            raise BadInput(f"project: the repository has no folder {wanted!r}. Give a path from its top.")
        return prefix
    code = [file for file in files if is_python(file)]
    marks = (PurePosixPath(file) for file in files if PurePosixPath(file).name in _MARKS and not is_test_code(file))
    folders = {"".join(f"{part}/" for part in mark.parent.parts) for mark in marks if _is_a_project(checkout / mark)}
    if "" in folders:
        return ""
    tests = list(filter(is_test_module, code))
    for folder in sorted(folders, key=len):
        inside = not (checkout / folder / "__init__.py").exists() and any(f.startswith(folder) for f in code)
        if inside and (here.is_relative_to(checkout / folder) or all(f.startswith(folder) for f in tests or code)):
            return folder
    return ""


def source_folders(home: Path) -> list[Path]:
    """The folders below a project's own that hold its top-level modules."""
    usual = ("src", *(name for name in ("lib", "python", "source") if any((home / name).glob("*/__init__.py"))))
    found = (home / name for name in (*_declared(home), *usual) if ".." not in name and not name.startswith("/"))
    return [folder for folder in found if folder.is_dir() and not (folder / "__init__.py").exists()]


def installed_copies(installed: Iterable[str], files: Collection[str]) -> dict[str, str]:
    """For each top-level module among the `installed` files, the repository's folder that has its source."""
    tops = (path for path in installed if re.fullmatch(r"\w+(?:/__init__)?\.py", path))
    found = {}
    for top in tops:
        folders = (file.removesuffix(top) for file in files if f"/{file}".endswith(f"/{top}"))
        if roots := [each for each in folders if f"{each}__init__.py" not in files and not is_sample(each)]:
            found[top.partition("/")[0].removesuffix(".py")] = min(
                roots, key=lambda each: (is_test_code(f"{each}a"), len(each))
            )
    return found


def is_sample(path: str) -> bool:
    """In a folder that shows how the project is used."""
    return bool(re.search(r"(?:^|/)(?:docs?|(?:example|sample|demo|sandbox)[^/]*)/", path))


def _is_a_project(mark: Path) -> bool:
    """Settings for a linter alone make no project."""
    if mark.name != "pyproject.toml":
        return True
    document = pyproject(mark.parent)
    return bool({*document, *document.get("tool", ())} & {"project", "build-system", "poetry", "pytest", "uv"})


def _declared(home: Path) -> Iterator[str]:
    def setting(path: str) -> Any:
        value = pyproject(home).get("tool")
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        return value or ()

    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, Rejected):
        parser.read_string(Source.read(home / "setup.cfg").text)
    names = (
        setting("setuptools/package-dir/"),
        *setting("setuptools/packages/find/where"),
        *(package.get("from") for package in setting("poetry/packages") if isinstance(package, dict)),
        *(str(PurePosixPath(str(package)).parent) for package in setting("hatch/build/targets/wheel/packages")),
        setting("uv/build-backend/module-root"),
        setting("maturin/python-source"),
        parser.get("options.packages.find", "where", fallback="").strip(),
    )
    return (name for name in names if name and isinstance(name, str))
