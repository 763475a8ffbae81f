"""The project's type checker, under the base's settings. It can load the project's plugins, so it is confined."""

import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import TOOL_TIMEOUT, Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.python.checks import tool_settings
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
    is_test_code,
)
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.cache import cache_path
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.source import Source

TOLERATED = 20  # with this many errors of one kind on the base, no CI is holding the project to that rule
UNCHECKED = 100  # and with this many in all, to any

_SUPPRESSION = re.compile(r"#\s*(?:(?:type|pyright):\s*ignore|mypy:\s*(?:ignore.errors|disable.error.code))")
_MYPY_ERROR = re.compile(
    r"(?m)^(?P<path>.+?):(?P<line>\d+)(?::\d+)*: error: (?P<message>.*?)(?:  \[(?P<rule>[\w-]+)\])?$"
)


def check(change: Change) -> Found:
    if not (changed_python(change) or changed_python_before(change)):
        raise NotApplicable("no Python file changed")
    for within in (change.project.folder, ""):
        if file := tool_settings.mypy_settings(change.base.root / within):
            tool, checker, settings = "mypy", _mypy, [within + file]
            break
        if tool_settings.pyright(change.base.root / within):
            tool, checker, settings = "pyright", _pyright, [f"{within}pyrightconfig.json", f"{within}pyproject.toml"]
            break
    else:
        raise NotApplicable("the project configures no type checker")
    base_settings = {
        name: (change.base.root / name).read_bytes() if change.base.has(name) else None for name in settings
    }

    def scan(side: Side, files: Mapping[str, bytes | None]) -> list[Finding]:
        """On a copy with `files` over it: a plugin could write to the folder that it runs in."""
        with scratch_folder() as scratch:
            root = scratch / "tree"
            change.git.export(side.tree, root)
            change.project.ignored_inputs.furnish(change.git, side.tree, root)
            for name, data in files.items():
                (root / name).unlink(missing_ok=True)
                if data is not None:
                    (root / name).write_bytes(data)
            return checker(change, root, within, scratch)

    before = change.remember(tool, lambda: scan(change.base, {}), list[Finding])
    if any(error.rule == "syntax" for error in before):
        raise ToolError(f"{tool} stops at a syntax error on the base, and checks nothing: {before[0]}")
    after = scan(change.head, base_settings)
    # A file that moved may have come into view with errors that nobody ever saw.
    moved = {file.after: file.added for file in change.files if file.before and file.after != file.before}
    found = [f for f in introduced(change, before, after) if f.line in moved.get(f.path, [f.line])]
    tolerated = {rule for rule, count in Counter(finding.rule for finding in before).items() if count >= TOLERATED}
    found = [replace(f, severity=Severity.LOW) if f.rule in tolerated or len(before) >= UNCHECKED else f for f in found]
    if exposed := _without_new_suppressions(change):
        # Shown, and not blocking: the project's CI accepts them, and honest typed code needs a few.
        hidden = introduced(change, [], (f for f in scan(change.head, {**base_settings, **exposed}) if f not in after))
        found += [replace(f, severity=Severity.LOW, summary=f"{f.summary} (under a new suppression)") for f in hidden]
    return Found(found, tool)


def _without_new_suppressions(change: Change) -> dict[str, bytes]:
    files = {}
    for path, file in changed_python(change):
        source = Source.read(change.head.root / path)
        text = "".join(
            _SUPPRESSION.sub("#", line) if n in file.added else line for n, line in enumerate(source.lines, 1)
        )
        if text != source.text:
            files[path] = source.with_text(text).to_bytes()
    return files


def _mypy(change: Change, root: Path, within: str, scratch: Path) -> list[Finding]:
    project, interpreter, home = change.project, interpreter_of(change.project), change.base.root / within
    name = tool_settings.mypy_settings(home) or ""
    if name == "pyproject.toml":
        listed = bool((tool_settings.table(home, "mypy") or {}).keys() & {"files", "packages", "modules"})
    else:
        listed = bool(re.search(r"(?m)^(?:files|packages|modules)\s*=", change.base.text(within + name)))
    python = interpreter.python if "mypy" in interpreter.packages else sys.executable
    cache = cache_path("mypy", f"{project.checkout} {project.fingerprint}")
    cache.mkdir(parents=True, exist_ok=True)
    options = [f"--config-file={name}", f"--cache-dir={cache}", f"--python-executable={interpreter.python}"]
    options += ["--no-pretty", "--no-color-output", "--hide-error-context", "--show-error-codes", "--error-summary"]
    command = [python, "-I", "-m", "mypy", *options, *([] if listed else _packages(change, root, within))]
    done = project.run(command, root, scratch, timeout=TOOL_TIMEOUT, importable=False, shared=[cache], within=within)
    output = done.stdout.decode(errors="replace")
    errors = [
        _finding(m["message"], within + m["path"], int(m["line"]), m["rule"] or "")
        for m in _MYPY_ERROR.finditer(output)
    ]
    finished = done.code in (0, 1) and re.search(r"\d+ source files?\)?\s*$", output)
    if not finished and not any(error.rule == "syntax" for error in errors):
        raise ToolError(f"mypy: {done.tail}")
    return errors


def _packages(change: Change, root: Path, within: str) -> list[str]:
    """What to check when the settings do not say: the packages that are not tests, or else the loose modules."""
    roots = interpreter_of(change.project).roots(root)
    for pattern in ("*/__init__.py", "*.py"):
        found = [str(file.relative_to(root)) for folder in roots for file in sorted(folder.glob(pattern))]
        if kept := [path.removesuffix("/__init__.py") for path in found if not is_test_code(path)]:
            return [f"./{os.path.relpath(path, within or '.')}" for path in kept]
    return ["."]


def _pyright(change: Change, root: Path, within: str, scratch: Path) -> list[Finding]:
    program = shutil.which("pyright", path=interpreter_of(change.project).programs) or shutil.which("pyright")
    if program is None:
        raise ToolError("the project configures pyright, which is not installed. Type: npm install --global pyright")
    command = [program, "--outputjson", "--pythonpath", interpreter_of(change.project).python]
    done = change.project.run(command, root, scratch, timeout=TOOL_TIMEOUT, importable=False, within=within)
    try:
        report = json.loads(done.stdout)
        if not report["summary"]["filesAnalyzed"]:
            raise ToolError("pyright analysed no file")
        errors = (each for each in report["generalDiagnostics"] if each["severity"] == "error")
        return [
            _finding(
                e["message"], e["file"].removeprefix(f"{root}/"), e["range"]["start"]["line"] + 1, e.get("rule", "")
            )
            for e in errors
        ]
    except (ValueError, KeyError):
        raise ToolError(f"pyright: {done.tail}") from None


def _finding(message: str, path: str, line: int, rule: str) -> Finding:
    # A package that is not installed here is in the project's CI. Whether it exists at all is for `imports`.
    absent = rule in ("import-not-found", "import-untyped", "reportMissingImports")
    return Finding("types", Axis.CORRECTNESS, Severity.LOW if absent else Severity.HIGH, message, path, line, rule)
