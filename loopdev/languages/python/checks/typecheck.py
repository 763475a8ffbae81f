"""The project's type checker, under the base's settings. It can load the project's plugins, so it is confined."""

import configparser
import json
import re
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.ci_commands import Command
from loopdev.languages.python.checks import calibration, ci_tools, tool_settings, tools, tree_runs
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
    is_test_code,
)
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.cache import cache_path
from loopdev.workspace.source import Source

TOLERATED = 20  # with this many errors of one kind on the base, no CI is holding the project to that rule
UNCHECKED = 100  # and with this many in all, to any

_SUPPRESSION = re.compile(r"#\s*(?:(?:type|pyright):\s*ignore|mypy:\s*(?:ignore.errors|disable.error.code))")
_IDLE_SUPPRESSION = ("unused-ignore", "reportUnnecessaryTypeIgnoreComment")
_MYPY_ERROR = re.compile(
    r"(?m)^(?P<path>.+?):(?P<line>\d+)(?::\d+)*: error: (?P<message>.*?)(?:  \[(?P<rule>[\w-]+)\])?$"
)


def check(change: Change) -> Found:
    if not (changed_python(change) or changed_python_before(change)):
        raise NotApplicable("no Python file changed")
    uses = ci_tools.uses(change.base.root, change.project.folder, ci_tools.TYPE_CHECKERS)
    found = tools.each_of(uses, change.project, partial(_new_errors, change))
    if found.detail:
        return found
    # A checker that CI does not name, or whose command fails here, can still be run by its settings.
    by_settings = _by_settings(change)
    missing = {use.tool for use in uses if tools.obstacle(use, interpreter_of(change.project).programs)}
    if by_settings and by_settings.tool not in missing:
        try:
            return replace(found, findings=_new_errors(change, by_settings), detail=by_settings.tool)
        except tools.Unavailable as error:
            is_named = any(use.tool == by_settings.tool for use in uses)  # and so is listed already
            return found if is_named else replace(found, unchecked=(*found.unchecked, str(error)))
    if not uses:
        raise NotApplicable("the project configures no type checker")
    return found


def _by_settings(change: Change) -> Use | None:
    for within in (change.project.folder, ""):
        if file := tool_settings.mypy_settings(change.base.root / within):
            return Use("mypy", (f"--config-file={file}",), command=Command(folder=within))
        if tool_settings.pyright(change.base.root / within):
            return Use("pyright", command=Command(folder=within))
    return None


def _new_errors(change: Change, use: Use) -> list[Finding]:
    def scan(side: Side, files: tree_runs.Files) -> list[Finding]:
        with tree_runs.copy_of(change, side, use, files) as copy:
            return _mypy(copy) if use.tool == "mypy" else _pyright(copy)

    key = f"{use.tool} {use.options} {use.paths} {use.command.folder} {use.command.hook}"
    try:
        before = change.remember(key, lambda: scan(change.base, {}), list[Finding])
        if any(error.rule == "syntax" for error in before):
            raise ToolError(f"{use.tool} stops at a syntax error on the base, and checks nothing: {before[0]}")
    except ToolError as error:
        is_left_out = ci_tools.is_left_out(use, change.base.root)
        raise tools.Unavailable.refusing(use, error, is_left_out=is_left_out) from None
    after = scan(change.head, {})
    # A file that moved may have come into view with errors that nobody ever saw.
    moved = {file.after: file.added for file in change.files if file.before and file.after != file.before}
    in_ci = bool(use.command.source)  # and CI will see them
    found = [f for f in introduced(change, before, after) if in_ci or f.line in moved.get(f.path, [f.line])]
    tolerated = {rule for rule, count in Counter(finding.rule for finding in before).items() if count >= TOLERATED}
    tolerated |= {"unused-ignore"} if tools.other_pin(use, change.project) else set()  # that version may need it
    tolerated |= {f.rule for f in before if f.rule in _IDLE_SUPPRESSION}  # CI's packages need those, and may need this
    # Whether a suppression is needed follows from the change's own settings, and an idle one hides no fault.
    if any(f.rule in _IDLE_SUPPRESSION for f in found) and (own := tree_runs.own_settings(change, use)):
        with suppress(ToolError):
            still = {(f.path, f.line, f.rule) for f in scan(change.head, own)}
            found = [f for f in found if f.rule not in _IDLE_SUPPRESSION or (f.path, f.line, f.rule) in still]
    unchecked = len(before) >= UNCHECKED and not in_ci
    found = [replace(f, severity=Severity.LOW) if f.rule in tolerated or unchecked else f for f in found]
    found = calibration.calibrated(change, use, found, lambda: [(f.path, f.rule) for f in before if f.severity.blocks])
    if exposed := _without_new_suppressions(change):
        # Shown, and not blocking: the project's CI accepts them, and honest typed code needs a few.
        hidden = introduced(change, [], (f for f in scan(change.head, exposed) if f not in after))
        found += [replace(f, severity=Severity.LOW, summary=f"{f.summary} (under a new suppression)") for f in hidden]
    return found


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


def _mypy(copy: tree_runs.Copy) -> list[Finding]:
    project, use, interpreter = copy.change.project, copy.use, interpreter_of(copy.change.project)
    python = interpreter.python if "mypy" in interpreter.packages else sys.executable
    cache = cache_path("mypy", f"{project.checkout} {project.fingerprint} {use.options}")
    cache.mkdir(parents=True, exist_ok=True)
    options = [*use.options, f"--cache-dir={cache}", f"--python-executable={interpreter.python}"]
    options += ["--no-pretty", "--no-color-output", "--hide-error-context", "--show-error-codes", "--error-summary"]
    paths = copy.paths if use.command.source or _lists_files(copy) else _packages(copy)
    search = [each for each in use.command.variables.get("MYPYPATH", "").split(":") if each and "$" not in each]
    if any(use.value(option) for option in ("-p", "--package", "-m", "--module")):  # CI has them installed
        search += map(str, interpreter.roots(copy.root))
    elif not use.command.hook:  # a command for the tests alone still finds the package, which is installed
        search += (str(copy.root / each) for each in (*interpreter.editable, *interpreter.installed_copies.values()))
    done = copy.run(
        [python, "-I", "-m", "mypy", *options, *paths], {"MYPYPATH": ":".join(search)} if search else {}, [cache]
    )
    output = done.stdout.decode(errors="replace")
    errors = [
        _finding(m["message"], copy.path(m["path"]), int(m["line"]), m["rule"] or "")
        for m in _MYPY_ERROR.finditer(output)
    ]
    finished = done.code in (0, 1) and re.search(r"\d+ source files?\)?\s*$", output)
    if not finished and not any(error.rule == "syntax" for error in errors):
        raise ToolError(f"mypy: {done.tail}")
    return errors


def _lists_files(copy: tree_runs.Copy) -> bool:
    home, name = copy.root / copy.use.command.folder, copy.use.value("--config-file") or ""
    keys = "files", "packages", "modules"
    if name == "pyproject.toml":
        return any(key in (tool_settings.table(home, "mypy") or {}) for key in keys)
    settings = configparser.RawConfigParser()
    with suppress(configparser.Error):  # mypy refuses it too, and says why
        settings.read_file(Source.read(home / name).text.splitlines())
    return any(settings.has_option("mypy", key) for key in keys)


def _packages(copy: tree_runs.Copy) -> list[str]:
    """What to check when the settings do not say: the packages that are not tests, or else the loose modules."""
    root, roots = copy.root, interpreter_of(copy.change.project).roots(copy.root)
    for pattern in ("*/__init__.py", "*.py"):
        found = [str(file.relative_to(root)) for folder in roots for file in sorted(folder.glob(pattern))]
        if kept := [path.removesuffix("/__init__.py") for path in found if not is_test_code(path)]:
            return [f"./{copy.use.relative(path)}" for path in kept]
    return ["."]


def _pyright(copy: tree_runs.Copy) -> list[Finding]:
    project, use = copy.change.project, copy.use
    ours = ["--outputjson", "--pythonpath", interpreter_of(project).python]
    done = copy.run([*tools.program(use, project), *use.options, *ours, *copy.paths])
    failing = ("error", "warning") if "--warnings" in use.options else ("error",)
    try:
        report = json.loads(done.stdout)
        if not report["summary"]["filesAnalyzed"]:
            raise ToolError("pyright analysed no file")
        errors = (each for each in report["generalDiagnostics"] if each["severity"] in failing)
        return [
            _finding(e["message"], copy.path(e["file"]), e["range"]["start"]["line"] + 1, e.get("rule", ""))
            for e in errors
        ]
    except (ValueError, KeyError):
        raise ToolError(f"pyright: {done.tail}") from None


def _finding(message: str, path: str, line: int, rule: str) -> Finding:
    # A package that is not installed here is in the project's CI. Whether it exists at all is for `imports`.
    absent = rule in ("import-not-found", "import-untyped", "reportMissingImports")
    return Finding("types", Axis.CORRECTNESS, Severity.LOW if absent else Severity.HIGH, message, path, line, rule)
