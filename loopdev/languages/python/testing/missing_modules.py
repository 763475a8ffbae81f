"""Third-party modules that the base needs and its environment lacks. No change to the code would fix those."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from loopdev.languages.change import Change
from loopdev.languages.interface import Missing
from loopdev.languages.python.checks import dependencies, imports
from loopdev.languages.python.environment import layout
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    is_python,
    is_test_code,
)
from loopdev.languages.test_ids import file_of
from loopdev.languages.test_runs import TestRun

_ERROR = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
# Another program runs these, in an environment of its own.
_TOOLING = ("setup", "hatch_build", "pdm_build", "build", "noxfile", "toxfile", "tasks", "dodo", "fabfile")
MAX_SOURCES = 300  # read for their imports, where there is no test to try them


def on_the_base(
    change: Change, base: TestRun, given: TestRun, tests: Collection[str], files: Sequence[str]
) -> Missing | None:
    """`given` is the run of the user's own `tests`, and `files` are those that they want changed."""
    errors = [*_errors(given), *_errors(base)]
    if not (errors or base.cases or base.broken or base.stopped or change.settings.test_command):
        errors = list(_untried(change, files))
    if not (errors := [each for each in errors if not _is_own(change, each[1].partition(".")[0], files)]):
        return None
    affected = {where for where, _, _ in errors}
    spared = set(map(file_of, base.passed))
    fatal = bool(affected & {*tests}) or len(affected - spared) >= len(spared)
    advice = "If the project has another environment, activate it, or add --python PATH."
    return Missing(tuple(dict.fromkeys(module for _, module, _ in errors)), errors[0][0], errors[0][2], fatal, advice)


def _errors(run: TestRun) -> Iterator[tuple[str, str, str]]:
    """The test file, the module and the words of each such error."""
    red = ((file_of(name), case.detail) for name, case in run.cases.items() if case.red)
    for where, detail in (("the test set-up", run.stopped), *run.broken.items(), *red):
        if match := _ERROR.search(detail):
            yield where, match[1], match[0]


def _untried(change: Change, files: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    root = change.base.root
    folders = interpreter_of(change.project).roots(root)
    tops = [file for each in folders for pattern in ("*.py", "*/__init__.py") for file in sorted(each.glob(pattern))]
    modules = [each for top in tops for each in (sorted(top.parent.glob("*.py")) if top.stem == "__init__" else [top])]
    sources = [str(file.relative_to(root)) for file in modules if file.stem not in _TOOLING]
    wanted = [path for path in files or sources if is_python(path) and not is_test_code(path)]
    for path, module in imports.absent(change, wanted[:MAX_SOURCES]):
        yield path, module, f"ModuleNotFoundError: No module named {module!r}"


def _is_own(change: Change, top: str, files: Sequence[str]) -> bool:
    """It is in the project, or it is what the user is asking to have written."""
    project, root = change.project, change.base.root
    homes = [
        *interpreter_of(project).roots(root),
        *(each for each in (root / project.folder).iterdir() if "test" in each.name),
    ]
    if any((home / top).is_dir() or (home / f"{top}.py").is_file() for home in homes):
        return True
    own_name = str(layout.pyproject(root / project.folder).get("project", {}).get("name", "")).replace("-", "_")
    if top == own_name or any(top in PurePosixPath(file).with_suffix("").parts for file in files):
        return True
    declared = imports.is_declared(top, dependencies.declared_names(change))
    return not declared and re.search(rf"\b{re.escape(top)}\b", change.request) is not None
