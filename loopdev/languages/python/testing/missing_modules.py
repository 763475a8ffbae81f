"""Third-party modules that the base needs and its environment lacks. No change to the code would mend those."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from loopdev.languages.change import Frozen
from loopdev.languages.python.checks import dependencies, imports
from loopdev.languages.python.environment import layout
from loopdev.languages.python.testing.identity import file_of
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.tests.runner import TestRun
from loopdev.workspace import paths

_ERROR = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
MAX_SOURCES = 300  # read for their imports, where there is no test to try them


@dataclass(frozen=True)
class Missing:
    """`fatal`: too little of the project can be tested without them."""

    modules: tuple[str, ...]
    where: str
    error: str
    fatal: bool


def on_the_base(gate: Gate, given: TestRun, tests: Collection[str], files: Sequence[str]) -> Missing | None:
    """`given` is the run of the user's own `tests`, and `files` are those that they want changed."""
    base = gate.suite.base
    errors = [*_errors(given), *_errors(base)]
    if not (errors or base.cases or base.broken or gate.suite.runner.settings.test_command):
        errors = list(_untried(gate, files))
    if not (errors := [each for each in errors if not _is_own(gate, each[1].partition(".")[0], files)]):
        return None
    affected = {where for where, _, _ in errors}
    spared = set(map(file_of, base.passed))
    fatal = bool(affected & {*tests}) or len(affected - spared) >= len(spared)
    return Missing(tuple(dict.fromkeys(module for _, module, _ in errors)), errors[0][0], errors[0][2], fatal)


def _errors(run: TestRun) -> Iterator[tuple[str, str, str]]:
    """The test file, the module and the words of each such error."""
    red = ((file_of(name), case.detail) for name, case in run.cases.items() if case.red)
    for where, detail in (("the test set-up", run.stopped), *run.broken.items(), *red):
        if match := _ERROR.search(detail):
            yield where, match[1], match[0]


def _untried(gate: Gate, files: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    project, root = gate.suite.runner.project, gate.base.root
    patterns = [(folder, pattern) for folder in project.roots(root) for pattern in ("*.py", "*/__init__.py")]
    tops = [file for folder, pattern in patterns for file in sorted(folder.glob(pattern))]
    modules = [each for top in tops for each in (sorted(top.parent.glob("*.py")) if top.stem == "__init__" else [top])]
    sources = [str(file.relative_to(root)) for file in modules if file.stem not in ("setup", "noxfile", "tasks")]
    with gate.change(gate.base.tree, Frozen(gate.base.tree)) as change:
        wanted = [path for path in files or sources if paths.is_python(path) and not paths.is_test_code(path)]
        for path, module in imports.absent(change, wanted[:MAX_SOURCES]):
            yield path, module, f"ModuleNotFoundError: No module named {module!r}"


def _is_own(gate: Gate, top: str, files: Sequence[str]) -> bool:
    """It is in the project, or it is what the user is asking to have written."""
    project, root = gate.suite.runner.project, gate.base.root
    homes = [*project.roots(root), *(each for each in (root / project.folder).iterdir() if "test" in each.name)]
    if any((home / top).is_dir() or (home / f"{top}.py").is_file() for home in homes):
        return True
    own_name = str(layout.pyproject(root / project.folder).get("project", {}).get("name", "")).replace("-", "_")
    if top == own_name or any(top in PurePosixPath(file).with_suffix("").parts for file in files):
        return True
    with gate.change(gate.base.tree, Frozen(gate.base.tree)) as change:
        declared = imports.is_declared(top, dependencies.declared_names(change))
    return not declared and re.search(rf"\b{re.escape(top)}\b", gate.request) is not None
