"""Adding the plan's dependencies to a project's own list and lock file, which no model may write."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from loopdev.errors import Rejected
from loopdev.languages.project import Project
from loopdev.languages.python.checks.dependencies import manifests
from loopdev.languages.python.environment import layout, managers
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace import process
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree

LOCK_TIMEOUT = 900


def declared(worktree: Worktree, project: Project, requirements: Sequence[str]) -> dict[str, bytes]:
    """The file that lists them, with those added that it lacks."""
    writers = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py, "requirements.txt": _list}
    for name, add in writers.items():
        source = worktree.read(project.folder + name)
        if source.text and (text := add(source, requirements)) is not None:
            worktree.check_unprotected(project.folder + name)
            return {project.folder + name: source.with_text(text).to_bytes()}
    raise Rejected("the project has no list of dependencies that loopdev can add to. Plan without a new one")


def locked(worktree: Worktree, project: Project) -> dict[str, bytes]:
    """The lock file, if the project has one, as its own tool writes it for what the worktree now declares."""
    home = worktree.root / project.folder
    manager = managers.manager_of(home)
    if manager is None or not (home / manager.lock_file).is_file():
        return {}
    if not (manager.lock and shutil.which(manager.name)):
        raise Rejected(f"{manager.lock_file} cannot be updated without {manager.name}. Plan without a new dependency")
    if _may_run_a_models_code(worktree, home):
        raise Rejected(
            f"{manager.name} would run the project's build outside the sandbox, on an earlier run's code that is not "
            "merged yet. Plan without a new dependency"
        )
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    env |= {
        "POETRY_VIRTUALENVS_CREATE": "false",
        "PDM_PYTHON": interpreter_of(project).environment.python,
        "NO_COLOR": "1",
    }
    command = [manager.name, *manager.lock]
    # Poetry 1 would move every other pin too.
    if manager.name == "poetry" and b"--no-update" in process.run([*command, "--help"], home, timeout=60).stdout:
        command.append("--no-update")
    done = process.run(command, home, timeout=LOCK_TIMEOUT, env=env)
    if done.code != 0:
        raise Rejected(f"`{' '.join(command)}` fails with it: {done.tail[-600:]}")
    return {project.folder + manager.lock_file: (home / manager.lock_file).read_bytes()}


def _may_run_a_models_code(worktree: Worktree, home: Path) -> bool:
    """A lock tool needs the network, so it is not confined, and it builds a project whose metadata is computed."""
    settings = layout.pyproject(home)
    computed = settings.get("project", {}).get("dynamic") or "scripts" in settings.get("tool", {}).get("pdm", {})
    unmerged = f"{worktree.filters.repository.commit_of('HEAD')}..HEAD"
    builds = computed or (home / "setup.py").exists()
    return bool(builds and worktree.git("rev-list", "--grep=^Loopdev-Run:", unmerged))


def pins(files: dict[str, bytes]) -> dict[str, str]:
    """The packages that these files hold at one exact version."""
    found = manifests.read_all(files, lambda path: files[path].decode(errors="replace"), strict=())
    exact = {(each.name, each.pin) for each in found if each.pin}
    return {name: version for name, version in sorted(exact) if sum(other == name for other, _ in exact) == 1}


def _name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


def _lacking(listed: Sequence[str], requirements: Sequence[str]) -> list[str]:
    if known := [each for each in requirements if _name(each) in map(_name, listed)]:
        raise Rejected(f"{known[0]} is already declared. List only packages that are new to the project")
    return list(requirements)


def _pyproject(source: Source, requirements: Sequence[str]) -> str | None:
    document = tomlkit.parse(source.text)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {}).get("dependencies")
    static = "project" in document and "dependencies" not in project.get("dynamic", ())
    if static and ("dependencies" in project or poetry is None):
        listed = project.setdefault("dependencies", [])
        listed.extend(_lacking(listed, requirements))
    elif poetry is not None:
        for each in map(Requirement, _lacking(list(poetry), requirements)):
            details = {"version": str(each.specifier) or "*", "extras": sorted(each.extras), "markers": each.marker}
            table = tomlkit.inline_table()
            table.update({key: value if key == "extras" else str(value) for key, value in details.items() if value})
            poetry[each.name] = table if len(table) > 1 else details["version"]
    else:
        return None
    return tomlkit.dumps(document)


def _setup_cfg(source: Source, requirements: Sequence[str]) -> str | None:
    match = re.search(r"(?m)^install_requires *= *(?:\r?\n([ \t]+)\S[^\r\n]*)+", source.text)
    if not match:
        return None
    added = "".join(f"{source.newline}{match[1]}{each}" for each in _lacking(match[0].splitlines(), requirements))
    return source.text[: match.end()] + added + source.text[match.end() :]


def _setup_py(source: Source, requirements: Sequence[str]) -> str | None:
    """Only a list that is written out."""
    match = re.search(r"\binstall_requires *= *\[(\s*)(?=([^\]]*))", source.text)
    if not match:
        return None
    listed = re.findall(r"[\"']([^\"']+)", match[2])
    added = "".join(f"{each!r},{match[1] or ' '}" for each in _lacking(listed, requirements))
    return source.text[: match.end()] + added + source.text[match.end() :]


def _list(source: Source, requirements: Sequence[str]) -> str | None:
    if "--hash=" in source.text or "\0" in source.text:  # written by a tool, or in UTF-16
        return None
    return source.newline.join((source.text.rstrip("\r\n"), *_lacking(source.lines, requirements), ""))
