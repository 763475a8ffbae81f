"""The tools that manage a project's environment and its lock file."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from loopdev import posix
from loopdev.languages.python.environment import layout, sessions
from loopdev.workspace.source import Source


@dataclass(frozen=True)
class Manager:
    """`ask` prints the environment's interpreter. No command here makes an environment, but for `sync`."""

    name: str
    lock_file: str
    sync: str
    lock: tuple[str, ...]
    ask: tuple[str, ...] = ()


MANAGERS = (
    Manager("uv", "uv.lock", "uv sync --all-extras", ("lock",)),
    Manager("poetry", "poetry.lock", "poetry install --all-extras", ("lock",), ("env", "info", "--executable")),
    Manager("pdm", "pdm.lock", "pdm install", ("lock", "--update-reuse"), ("venv", "--python", "in-project")),
    Manager("pipenv", "Pipfile.lock", "pipenv install --dev", (), ("--py",)),
)
CONDA_FILES = ("environment.yml", "environment.yaml")
FOR_TESTS = ("test", "tests", "testing", "dev")  # what an extra, a group or a list for the tests is named, best first


def manager_of(home: Path) -> Manager | None:
    locked = next((each for each in MANAGERS if (home / each.lock_file).is_file()), None)
    project = home / "pyproject.toml"
    return locked or (MANAGERS[1] if project.is_file() and b"[tool.poetry" in project.read_bytes() else None)


def install_command(home: Path, python: str | None) -> str:
    """What most likely installs the project's dependencies. `python` is its environment's, if it has one."""
    if python and (session := sessions.of(Path(python))) and (command := sessions.build_command(home, session)):
        return command
    if manager := manager_of(home):
        return manager.sync
    if file := next((name for name in CONDA_FILES if (home / name).is_file()), None):
        return f"conda env update --file {file}"
    if python is None and (command := sessions.build_command(home)):
        return command
    wanted = requirements(home) or ["PACKAGE"]
    pip = pip_install(python) if python else f"{posix.python_of(Path('.venv'))} -m pip install"
    steps = [] if python else ["python3 -m venv .venv"]
    if "--group" in wanted and not pip.startswith("uv "):
        steps.append(f"{pip} 'pip>=25.1'")
    return " && ".join((*steps, f"{pip} {shlex.join(wanted)}"))


def pip_install(python: str) -> str:
    """The start of a command that installs into that environment. One that uv made has no pip."""
    has_pip = any(Path(python).parent.glob("pip*"))
    return f"{shlex.quote(python)} -m pip install" if has_pip else f"uv pip install --python {shlex.quote(python)}"


def requirements(home: Path) -> list[str]:
    """pip's arguments for the project, and for what it declares that its tests need."""
    words = []
    if any((home / name).is_file() for name in ("pyproject.toml", "setup.py")):
        words += ["-e", f".[{extra}]" if (extra := _for_tests(_extras(home))) else "."]
    if group := _for_tests(layout.pyproject(home).get("dependency-groups", {})):
        words += ["--group", group]
    lists = [file for place in ("", "test/", "tests/") for file in sorted(home.glob(f"{place}*requirements*.txt"))]
    in_folder = {file.stem: file for file in home.glob("requirements/*.txt")}
    lists += [in_folder[name]] if (name := _for_tests(in_folder)) else []
    return [*words, *(word for file in lists for word in ("-r", str(file.relative_to(home))))]


def _for_tests(names: Collection[str]) -> str:
    return next((name for name in FOR_TESTS if name in names), "")


def _extras(home: Path) -> list[str]:
    """With the other keys that follow setuptools' own. pip only warns of an extra that does not exist."""
    tables = (Source.read(home / name).text.partition("extras_require")[2] for name in ("setup.cfg", "setup.py"))
    keys = (key for table in tables for key in re.findall(r"""(\w+)["']?\s*[=:]""", table))
    return [*layout.pyproject(home).get("project", {}).get("optional-dependencies", {}), *keys]
