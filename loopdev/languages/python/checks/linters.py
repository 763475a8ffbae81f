"""flake8, pylint, isort and the like, run as the project's CI runs them."""

import re
from dataclasses import replace

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import Change, Side, ToolError
from loopdev.languages.python.checks import calibration, tools, tree_runs
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.files import changed_python, changed_python_before
from loopdev.scorer.report import Axis, Finding, Severity

_PLACE = r"(?m)^(?P<path>.+?\.pyi?):(?P<line>\d+)"
_CODED = rf"{_PLACE}:\d+: (?P<rule>[A-Z]+\d+) (?P<message>.*)"
_PYLINT = ["--output-format=text", "--msg-template={path}:{line}:{column}: {msg_id} {msg}", "--persistent=n"]
# The options that make each report in one form, and that form.
_REPORTS = {
    "flake8": (["--format=default", "--jobs=1"], _CODED),
    "pycodestyle": (["--format=default"], _CODED),
    "pyflakes": ([], rf"{_PLACE}:\d+:? (?P<rule>)(?P<message>.*)"),
    "pydocstyle": ([], rf"{_PLACE} .*\n\s+(?P<rule>D\d+): (?P<message>.*)"),
    "pylint": (_PYLINT, _CODED),
    "isort": (
        ["--check-only"],
        r"ERROR: (?P<path>.+?) (?P<line>)(?P<rule>)(?P<message>Imports are incorrectly sorted)",
    ),
}
_FLAKE8S_OWN = re.compile(r"[EWF]\d{3}|C901")  # any other rule is a plugin's
_NOT_INSTALLED_HERE = "E0401"  # it is in the project's CI. Whether it exists at all is for `imports`.


def findings(change: Change, use: Use) -> list[Finding]:
    """Those that the change brings. Raises `Unavailable` if the tool cannot check even the base."""
    old, new = changed_python_before(change), [path for path, _ in changed_python(change)]
    if not any(map(use.covers, new)):
        return []
    program = tools.program(use, change.project)
    whole = use.tool == "pylint"  # it alone looks across files

    def scan(side: Side, only: list[str] | None) -> tuple[list[Finding], bool]:
        with tree_runs.copy_of(change, side, use, only=None if whole else only) as copy:
            return _scan(copy, program, None if whole else only)

    def base(only: list[str] | None = old) -> tuple[list[Finding], bool]:
        key = f"{use.tool} {use.options} {use.paths} {use.command.folder} {use.command.hook} {whole or only}"
        try:
            return change.remember(key, lambda: scan(change.base, only), tuple[list[Finding], bool])
        except ToolError as error:
            raise tools.Unavailable.refusing(use, error) from None

    try:
        after, fails = scan(change.head, new)
    except ToolError:
        base()
        raise
    before = base()[0] if after else []
    if use.tool == "isort":  # it names only the file
        unsorted = {file.after for file in change.files if file.before in {each.path for each in before}}
        found = [replace(each, source="format") for each in after if each.path not in unsorted]
    else:
        found = introduced(change, before, after)
    found = calibration.calibrated(change, use, found, lambda: [(each.path, each.rule) for each in base(None)[0]])
    # pylint's `fail-under` lets CI pass with some findings.
    return found if fails and use.blocks else [replace(each, severity=Severity.LOW) for each in found]


def _has_no_plugins(copy: tree_runs.Copy) -> bool:
    """As CI runs flake8, whatever the project's environment has installed."""
    settings = (copy.change.base.text(name) for name in (".flake8", "setup.cfg", "tox.ini"))
    hook = copy.use.command.hook
    return bool(hook and hook.is_bare) and not any("[flake8:local-plugins]" in text for text in settings)


def _scan(copy: tree_runs.Copy, program: list[str], only: list[str] | None) -> tuple[list[Finding], bool]:
    """What it finds, and whether it fails."""
    use, paths = copy.use, copy.paths
    if not paths and (use.paths or use.is_given_files):
        return [], False
    options, form = _REPORTS[use.tool]
    done = copy.run([*program, *use.options, *options, *paths])
    found = [
        Finding(
            "lint",
            Axis.STYLE,
            Severity.LOW if each["rule"] == _NOT_INSTALLED_HERE else Severity.HIGH,
            each["message"],
            copy.path(each["path"]),
            int(each["line"] or 0),
            each["rule"] or use.tool,
        )
        for each in re.finditer(form, (done.stdout + done.stderr).decode(errors="replace"))
    ]
    if done.code is None or (done.code and not found) or b"Traceback (most recent call last)" in done.stderr:
        raise ToolError(f"{use.tool}: {done.tail}")
    if use.tool == "flake8" and _has_no_plugins(copy):
        found = [each for each in found if _FLAKE8S_OWN.fullmatch(each.rule)]
    return [each for each in found if only is None or each.path in only], done.code != 0
