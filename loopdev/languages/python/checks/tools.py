"""Finding and running a project's tools."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from loopdev.languages.change import TOOL_TIMEOUT, Found, ToolError
from loopdev.languages.project import Project
from loopdev.languages.python.checks import ci_tools, pinned
from loopdev.languages.python.checks.ci_tools import UNSUPPORTED, Use
from loopdev.languages.python.environment import managers
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.scorer.report import Finding
from loopdev.workspace import process
from loopdev.workspace.scratch import scratch_folder

BUNDLED = ("ruff", "black", "mypy", "bandit")

_ENV = {"NO_COLOR": "1", "LANG": "C.UTF-8"}


class Unavailable(ToolError):
    """A tool of the project's CI cannot run here whatever the change is, so the result can only say so."""

    @classmethod
    def refusing(cls, use: Use, error: ToolError, *, is_left_out: bool = False) -> ToolError:
        """For an `error` on the base. That of a tool which no CI names stays one, unless the CI has left it out."""
        why = " ".join(str(error).split())[-300:]
        if is_left_out:
            return cls(f"{use.program} has settings, but no CI runs it, and it fails here even on the base: {why}")
        return cls(use.not_run(f"which fails here even on the base: {why}")) if use.command.source else error


def obstacle(use: Use, programs: Path) -> tuple[str, str] | None:
    """Why a tool cannot be started, and what to type. `programs` holds the project's own."""
    if use.tool in UNSUPPORTED:
        return "whose report loopdev cannot read", f"loopdev check --check {shlex.quote(shlex.join(use.command.words))}"
    if use.program in BUNDLED or _installed(use.program, programs):
        return None
    if use.program == "pyright":
        return "which is not installed", "npm install --global pyright"
    pin = f"=={use.command.version}" if use.command.version else ""
    install = managers.pip_install(str(programs / "python"))
    return "which is not installed", f"{install} {shlex.quote(use.program + pin)}"


def faults(checkout: Path, folder: str, programs: Path) -> list[tuple[bool, str, str]]:
    """As `Toolchain.faults` gives them. None of these stops a run."""
    obstacles = ((use, obstacle(use, programs)) for use in ci_tools.uses(checkout, folder))
    return list(dict.fromkeys((False, use.not_run(found[0]), found[1]) for use, found in obstacles if found))


def program(use: Use, project: Project) -> list[str]:
    """The version of the tool that CI pins, else the project's, else ours."""
    if fetched := _fetched(use, project):
        return pinned.command(use.program, fetched)
    programs = interpreter_of(project).programs
    if not (found := obstacle(use, programs)):
        return [theirs] if (theirs := _installed(use.program, programs)) else _ours(use.program)
    if use.command.source:
        raise Unavailable(use.not_run(found[0]))
    raise ToolError(f"the project configures {use.program}, {found[0]}. Type: {found[1]}")


def is_ours(use: Use, project: Project) -> bool:
    found = _installed(use.program, interpreter_of(project).programs)
    return found is None or Path(found).parent == Path(sys.executable).parent


def other_pin(use: Use, project: Project) -> str:
    """The version that CI pins, unless that is the one that runs here."""
    wanted = use.command.version
    differs = wanted[:1].isdigit() and wanted != version_here(use, project)
    return wanted if differs and not _fetched(use, project) else ""


def _fetched(use: Use, project: Project) -> Path | None:
    wanted = use.command.version
    return pinned.folder(use.program, wanted) if wanted and wanted != version_here(use, project) else None


def version_here(use: Use, project: Project) -> str:
    """Of the project's own, or else of ours."""
    if use.program in BUNDLED and is_ours(use, project):
        return metadata.version(use.program)
    return interpreter_of(project).packages.get(use.program, "")


def each_of(uses: Sequence[Use], project: Project, findings: Callable[[Use], Iterable[Finding]]) -> Found:
    """What they find together. One that is unavailable is named, and the others still count."""
    found, ran, unchecked = list[Finding](), list[str](), list[str]()
    for use in uses:
        try:
            program(use, project)
            found += findings(use)
            ran.append(_described(use, project))
        except Unavailable as error:
            unchecked.append(str(error))
    distinct = {(f.path, f.line, f.rule, f.summary): f for f in sorted(found, key=lambda f: f.severity.penalty)}
    kept = sorted(distinct.values(), key=lambda f: (f.path, f.line, f.rule))
    return Found(kept, ", ".join(dict.fromkeys(ran)), unchecked=tuple(dict.fromkeys(unchecked)))


def try_on_the_base(use: Use, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except ToolError as error:
        raise Unavailable.refusing(use, error) from None


def run(
    name: str, args: list[str], folder: Path, project: Project | None = None, stdin: bytes = b"", use: Use | None = None
) -> bytes:
    """For a tool that reads code without executing it. Exit 1 means findings, not failure.

    With a `use` from CI, the arguments are the repository's, so it runs in the sandbox and cannot write to `folder`.
    """
    command = [*(program(use or Use(name), project) if project else _ours(name)), *args]
    if project and use and use.command.source:
        readable = (*project.sandbox.readable, folder, *filter(None, [_fetched(use, project)]))
        sandbox = replace(project.sandbox, readable=readable)
        with scratch_folder() as scratch:
            start = str(folder / use.command.folder)
            done = sandbox.run(command, scratch, scratch, timeout=TOOL_TIMEOUT, env=_ENV, stdin=stdin, within=start)
    else:
        done = process.run(command, folder, timeout=TOOL_TIMEOUT, env=_ENV, stdin=stdin)
    if done.code not in (0, 1) or (done.code and not done.stdout):
        ours = project and not _installed(name, interpreter_of(project).programs)
        advice = "\nIf the project uses another version, install that in its environment." if ours else ""
        raise ToolError(f"{name}: {done.tail}{advice}")
    return done.stdout


def ruff_check(
    args: list[str], folder: Path, project: Project | None = None, stdin: bytes = b"", use: Use | None = None
) -> list[dict[str, Any]]:
    options = ["check", "--no-fix", "--no-fix-only", "--no-cache", "--output-format=json"]
    output = run("ruff", [*options, *args], folder, project, stdin, use)
    try:
        return list(json.loads(output or b"[]"))
    except ValueError:
        raise ToolError(f"ruff printed something other than its report: {output[:200]!r}") from None


def _installed(name: str, programs: Path) -> str | None:
    return shutil.which(name, path=programs) or (shutil.which(name) if name == "pyright" else None)


def _ours(name: str) -> list[str]:
    binary = shutil.which(name, path=Path(sys.executable).parent) if name == "ruff" else None
    # -I: a file in the folder that it runs in must not be able to stand in for the tool.
    return [binary] if binary else [sys.executable, "-I", "-m", name]


def _described(use: Use, project: Project) -> str:
    wanted = other_pin(use, project)
    return f"{use.program} (not the version {wanted} that CI pins)" if wanted else use.program
