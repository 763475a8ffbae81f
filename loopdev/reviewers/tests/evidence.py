"""Where some tests could not be run, the others must have run all the code that changed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages import not_run_causes, registry
from loopdev.languages.change import Change
from loopdev.languages.not_run_causes import OBSTACLES
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of
from loopdev.languages.test_runs import Case, Place, Selection, TestRun
from loopdev.reviewers.tests import identity
from loopdev.reviewers.tests.runner import Runner
from loopdev.wording import counted, some_of
from loopdev.workspace import paths

MAX_REMOVALS = 5  # files that are each taken out for one run of the tests
_SCRIPTS = (".sh", ".bash", ".zsh", ".ps1", ".bat")


def explained(not_run: Mapping[str, Case]) -> tuple[str, str]:
    """The commonest cause, with an example, and its fix."""
    key = Counter(case.obstacle for case in not_run.values()).most_common(1)[0][0]
    name, case = next(each for each in not_run.items() if each[1].obstacle == key)
    return f"{OBSTACLES[key].cause} ({name}: {not_run_causes.last_words(case.detail)})", OBSTACLES[key].fix


def skipped_tests_of(change: Change, run: TestRun) -> dict[str, Case]:
    """Those that name a changed function which no passing test runs. Any other skip says nothing about the change."""
    owners = (language_of(path).enclosing(change.head.text(path), line) for path, line in run.untested or ())
    names = {owner.name.rpartition(".")[2] for owner in owners if owner}
    found = {}
    for name, case in run.cases.items() if names else ():
        test = (
            identity.tests_in(change.head, file_of(name)).get(function_of(name)) if case.result == "skipped" else None
        )
        if test and not case.obstacle and not names.isdisjoint(re.findall(r"\w+", test.body)):
            found[name] = replace(case, obstacle="skipped")
    return found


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
    tested = set() if run.untested is None else {*change.project.toolchain.changed_statements(change)} - {*run.untested}
    doubtful = [place for place in change.project.toolchain.changed_code(change) if place not in tested]
    if not doubtful or not run.passed:
        return doubtful
    alone = runner.selecting(Selection(drop=tuple(run.cases.keys() - run.passed)))
    again = alone.run(change.head.tree, timeout, sorted(set(map(file_of, run.passed))), doubtful)
    return doubtful if again.unreached is None else list(again.unreached)


def _unused_models(change: Change, run: TestRun, not_run: Mapping[str, Case]) -> Iterator[str]:
    """To import a table's columns shows nothing about them. A file of tests that all ran must name the class."""
    whole = set(map(file_of, run.passed)) - set(map(file_of, not_run))
    for name, (path, line) in change.project.toolchain.changed_models(change).items():
        if not any(re.search(rf"\b{name}\b", change.head.text(tests)) for tests in whole):
            yield f"{path}:{line}"


def _unneeded_files(change: Change, runner: Runner, run: TestRun, timeout: float) -> Iterator[str]:
    """Code whose lines cannot be watched has been run if a passing test fails without its file.

    No test can run a file that was deleted or moved, and one of those that did not run may need it.
    """
    changed = [file.after for file in change.files if file.after and change.head.has(file.after)]
    deleted = [file.before for file in change.files if file.before and file.before != file.after]
    unwatched = [
        path
        for path in (*changed, *deleted)
        if paths.is_code(path)
        and not registry.is_test_code(path)
        and not (runner.selective and _is_a_script_for_people(change, path))
        and (path in deleted or not (runner.selective and language_of(path).has_outlines))
    ]
    for number, path in enumerate(unwatched):
        if number < MAX_REMOVALS and run.passed and path not in deleted:
            runner.worktree.switch(change.head.tree)
            if len(runner.run(runner.worktree.write({path: None}), timeout).passed) < len(run.passed):
                continue
        yield path


def _is_a_script_for_people(change: Change, path: str) -> bool:
    """No source or test names it, so no test would have run it."""
    if not path.endswith(_SCRIPTS):
        return False
    return not any(map(registry.has_outline, change.git.files_mentioning([PurePosixPath(path).stem], change.head.tree)))
