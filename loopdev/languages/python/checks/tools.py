"""Running ruff and black, which read code without executing it."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from loopdev.languages.change import TOOL_TIMEOUT, ToolError
from loopdev.languages.project import Project
from loopdev.languages.python.checks import tool_settings
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace import process


def run(name: str, args: list[str], folder: Path, project: Project | None = None, stdin: bytes = b"") -> bytes:
    """The project's version of the tool where it has one, else ours. Exit 1 means findings, not failure."""
    theirs = project and shutil.which(name, path=interpreter_of(project).programs)
    ours = shutil.which(name, path=Path(sys.executable).parent) if name == "ruff" else None
    # -I: a file in `folder` must not be able to stand in for the tool.
    program = [found] if (found := theirs or ours) else [sys.executable, "-I", "-m", name]
    done = process.run(
        [*program, *args], folder, timeout=TOOL_TIMEOUT, env={"NO_COLOR": "1", "LANG": "C.UTF-8"}, stdin=stdin
    )
    if done.code not in (0, 1) or (done.code and not done.stdout):
        advice = (
            "\nIf the project uses another version, install that in its environment." if project and not theirs else ""
        )
        raise ToolError(f"{name}: {done.tail}{advice}")
    return done.stdout


def ruff_check(
    args: list[str], folder: Path, project: Project | None = None, stdin: bytes = b""
) -> list[dict[str, Any]]:
    options = ["check", "--no-fix", "--no-fix-only", "--no-cache", "--output-format=json"]
    output = run("ruff", [*options, *args], folder, project, stdin)
    try:
        return list(json.loads(output or b"[]"))
    except ValueError:
        raise ToolError(f"ruff printed something other than its report: {output[:200]!r}") from None


def formatted(code: bytes, path: str, root: Path, project: Project, lines: range | None = None) -> bytes:
    """`code`, or only those `lines` of it, as the formatter that `root` configures would write it at `path`."""
    tool = tool_settings.formatter(interpreter_of(project).homes(root))
    args = ["format", "--no-cache", "--force-exclude"] if tool == "ruff" else ["--quiet"]
    if lines:
        args += [f"--range={lines[0]}-{lines.stop}" if tool == "ruff" else f"--line-ranges={lines[0]}-{lines[-1]}"]
    return (tool and run(tool, [*args, f"--stdin-filename={path}", "-"], root, project, code)) or code
