"""The project's type checker, under the base's settings. It can load the project's plugins, so it is confined."""

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from loopdev.reviewers import configured
from loopdev.reviewers.interface import TOOL_TIMEOUT, Change, Found, NotApplicable, Side, ToolError
from loopdev.reviewers.memo import cache_path
from loopdev.reviewers.novelty import introduced
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace import paths
from loopdev.workspace.project import scratch_folder
from loopdev.workspace.source import Source

TOLERATED = 20  # with this many errors of one kind on the base, no CI is holding the project to that rule

_SUPPRESSION = re.compile(r"#\s*(?:(?:type|pyright):\s*ignore|mypy:\s*(?:ignore.errors|disable.error.code))")
_MYPY_ERROR = re.compile(
    r"(?m)^(?P<path>.+?):(?P<line>\d+)(?::\d+)*: error: (?P<message>.*?)(?:  \[(?P<rule>[\w-]+)\])?$"
)


def check(change: Change) -> Found:
    if not (change.python or change.python_before):
        raise NotApplicable("no Python file changed")
    scan: Callable[[Change, Side], list[Finding]]
    if configured.mypy_settings(change.base.root):
        tool, scan = "mypy", _mypy
    elif configured.pyright(change.base.root):
        tool, scan = "pyright", _pyright
    else:
        raise NotApplicable("the project configures no type checker")
    before = change.remember(tool, lambda: scan(change, change.base), list[Finding])
    # A file that moved may have come into view with errors that nobody ever saw.
    moved = {file.after: file.added for file in change.files if file.before and file.after != file.before}
    found = [f for f in introduced(change, before, scan(change, change.head)) if f.line in moved.get(f.path, [f.line])]
    tolerated = {rule for rule, count in Counter(finding.rule for finding in before).items() if count >= TOLERATED}
    return Found([replace(f, severity=Severity.LOW) if f.rule in tolerated else f for f in found], tool)


def _mypy(change: Change, side: Side) -> list[Finding]:
    project, name = change.project, configured.mypy_settings(change.base.root) or ""
    settings = Source.read(change.base.root / name).text
    own_list = (configured.table(change.base.root, "mypy") or {}).keys() & {"files", "packages", "modules"}
    listed = own_list if name == "pyproject.toml" else re.search(r"(?m)^(?:files|packages|modules)\s*=", settings)
    python = project.python if "mypy" in project.packages else sys.executable
    cache = cache_path("mypy", f"{project.checkout} {project.fingerprint}")
    cache.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch:
        # A copy, since a plugin could write to the folder that it runs in.
        root = scratch / "tree"
        change.git.export(side.tree, root)
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(settings, errors="replace")
        silenced = set(_unsuppress(change, root)) if side is change.head else set()
        options = [f"--config-file={name}", f"--cache-dir={cache}", f"--python-executable={project.python}"]
        options += ["--no-pretty", "--no-color-output", "--hide-error-context", "--show-error-codes", "--error-summary"]
        command = [python, "-I", "-m", "mypy", *options, *([] if listed else _packages(change, root))]
        done = project.run(command, root, scratch, timeout=TOOL_TIMEOUT, importable=False, shared=[cache])
    output = done.stdout.decode(errors="replace")
    errors = [_finding(m["message"], m["path"], int(m["line"]), m["rule"] or "") for m in _MYPY_ERROR.finditer(output)]
    # After a syntax error it checks nothing else. On the changed side that error is the finding.
    stopped_early = done.code == 2 and side is change.head and any(error.rule == "syntax" for error in errors)
    if not stopped_early and (done.code not in (0, 1) or not re.search(r"\d+ source files?\)?\s*$", output)):
        raise ToolError(f"mypy: {done.tail}")
    return [_silenced(error) if (error.path, error.line) in silenced else error for error in errors]


def _unsuppress(change: Change, root: Path) -> Iterator[tuple[str, int]]:
    """Take the suppression comments that the change added out of the copy in `root`, and say where they were."""
    for path, file in change.python:
        source = Source.read(root / path)
        lines = source.lines
        for number, line in enumerate(source.lines, 1):
            if number in file.added and _SUPPRESSION.search(line):
                lines[number - 1] = _SUPPRESSION.sub("#", line)
                yield path, number
        (root / path).write_bytes(source.with_text("".join(lines)).to_bytes())


def _silenced(error: Finding) -> Finding:
    """It is shown, and does not block: the project's CI accepts it, and honest typed code needs a few."""
    return replace(error, severity=Severity.LOW, summary=f"{error.summary} (under a new suppression comment)")


def _packages(change: Change, root: Path) -> list[str]:
    """What to check when the settings do not say: the packages that are not tests, or else the loose modules."""
    roots = change.project.roots(root)
    for pattern in ("*/__init__.py", "*.py"):
        found = [str(file.relative_to(root)) for folder in roots for file in sorted(folder.glob(pattern))]
        if kept := [path.removesuffix("/__init__.py") for path in found if not paths.is_test_code(path)]:
            return [f"./{path}" for path in kept]
    return ["."]


def _pyright(change: Change, side: Side) -> list[Finding]:
    program = shutil.which("pyright", path=Path(change.project.python).parent) or shutil.which("pyright")
    if program is None:
        raise ToolError("the project configures pyright, which is not installed. Type: npm install --global pyright")
    with scratch_folder() as scratch:
        root = scratch / "tree"
        change.git.export(side.tree, root)
        for name in ("pyrightconfig.json", "pyproject.toml"):
            (root / name).unlink(missing_ok=True)
            if change.base.has(name):
                shutil.copy(change.base.root / name, root)
        silenced = set(_unsuppress(change, root)) if side is change.head else set()
        command = [program, "--outputjson", "--pythonpath", change.project.python]
        done = change.project.run(command, root, scratch, timeout=TOOL_TIMEOUT, importable=False)
    try:
        report = json.loads(done.stdout)
        if not report["summary"]["filesAnalyzed"]:
            raise ToolError("pyright analysed no file")
        errors = [
            _finding(
                each["message"],
                each["file"].removeprefix(f"{root}/"),
                each["range"]["start"]["line"] + 1,
                each.get("rule", ""),
            )
            for each in report["generalDiagnostics"]
            if each["severity"] == "error"
        ]
    except (ValueError, KeyError):
        raise ToolError(f"pyright: {done.tail}") from None
    return [_silenced(error) if (error.path, error.line) in silenced else error for error in errors]


def _finding(message: str, path: str, line: int, rule: str) -> Finding:
    # A package that is not installed here is in the project's CI. Whether it exists at all is for `imports`.
    absent = rule in ("import-not-found", "import-untyped", "reportMissingImports")
    return Finding("types", Axis.CORRECTNESS, Severity.LOW if absent else Severity.HIGH, message, path, line, rule)
