"""Where some tests could not be run, the others must have run all the code that changed."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from loopdev.languages import obstacles
from loopdev.languages.change import Change
from loopdev.languages.obstacles import OBSTACLES
from loopdev.languages.python.syntax import outline
from loopdev.languages.python.testing import coverage
from loopdev.languages.python.testing.identity import file_of
from loopdev.reviewers.tests.runner import Case, Place, Runner, TestRun
from loopdev.wording import counted, some_of
from loopdev.workspace import paths

MAX_REMOVALS = 5  # files that are each taken out for one run of the tests
_COLUMN = re.compile(r"(?:Column|mapped_column|\w+Field|ForeignKey|relationship)$")


def explained(not_run: Mapping[str, Case]) -> tuple[str, str]:
    """The commonest cause, with an example, and its fix."""
    key = Counter(case.obstacle for case in not_run.values()).most_common(1)[0][0]
    name, case = next(each for each in not_run.items() if each[1].obstacle == key)
    return f"{OBSTACLES[key].cause} ({name}: {obstacles.last_words(case.detail)})", OBSTACLES[key].fix


def gap(change: Change, runner: Runner, run: TestRun, not_run: Mapping[str, Case], timeout: float) -> str:
    """What has no evidence, why, and the fix."""
    if not not_run:
        return ""
    untested = [f"{path}:{line}" for path, line in _untested(change, runner, run, timeout)] if runner.selective else []
    untested += _unused_models(change, run, not_run) if runner.selective else ()
    untested += _unneeded_files(change, runner, run, timeout)
    if not untested:
        return ""
    cause, fix = explained(not_run)
    missed = some_of(list(dict.fromkeys(untested)))
    return f"{counted(len(not_run), 'test')} did not run, and no passing test ran {missed}. The cause: {cause}. {fix}"


def _untested(change: Change, runner: Runner, run: TestRun, timeout: float) -> list[Place]:
    """What runs once, as on import, runs for whichever test comes first. So the passing tests are run on their own."""
    tested = set() if run.untested is None else {*coverage.watched(change)} - {*run.untested}
    doubtful = [place for place in coverage.every_place(change) if place not in tested]
    if not doubtful or not run.passed:
        return doubtful
    options = ("-n0",) if run.untested is None else ()  # under pytest-xdist, nothing was watched
    alone = replace(runner, drop=tuple(run.cases.keys() - run.passed), options=options)
    again = alone.run(change.head.tree, timeout, sorted(set(map(file_of, run.passed))), doubtful)
    return doubtful if again.unreached is None else list(again.unreached)


def _unused_models(change: Change, run: TestRun, not_run: Mapping[str, Case]) -> Iterator[str]:
    """To import a table's columns shows nothing about them. A file of tests that all ran must name the class."""
    whole = set(map(file_of, run.passed)) - set(map(file_of, not_run))
    for path, file in change.python:
        before = _models(change.base.text(file.before))
        for name, (line, declared) in _models(change.head.text(path)).items() if paths.is_code(path) else ():
            named = (re.search(rf"\b{name}\b", change.head.text(tests)) for tests in whole)
            if declared != before.get(name, (0, ""))[1] and not any(named):
                yield f"{path}:{line}"


def _models(text: str) -> dict[str, tuple[int, str]]:
    """The line and the declarations of each class that an ORM maps."""
    found = {}
    for node in (each.node for each in outline.definitions(text)):
        if isinstance(node, ast.ClassDef) and node.bases:
            declared = [
                each for each in node.body if outline.bound_name(each) and not isinstance(each, outline.Function)
            ]
            calls = (inner for each in declared for inner in ast.walk(each) if isinstance(inner, ast.Call))
            if any(_COLUMN.search(ast.unparse(call.func)) for call in calls):
                found[node.name] = node.lineno, "".join(map(ast.dump, declared))
    return found


def _unneeded_files(change: Change, runner: Runner, run: TestRun, timeout: float) -> Iterator[str]:
    """Code whose lines cannot be watched has been run if a passing test fails without its file."""
    changed = (file.after for file in change.files if file.after and change.head.has(file.after))
    unwatched = [path for path in changed if paths.is_code(path) and not (runner.selective and path.endswith(".py"))]
    for number, path in enumerate(unwatched):
        if number < MAX_REMOVALS and run.passed:
            runner.worktree.switch(change.head.tree)
            if len(runner.run(runner.worktree.write({path: None}), timeout).passed) < len(run.passed):
                continue
        yield path
