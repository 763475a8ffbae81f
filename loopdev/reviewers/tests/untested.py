"""A change of behaviour that no test shows: none fails on the base's code and passes on the new."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from loopdev.languages import registry
from loopdev.languages.change import Change
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of, matches
from loopdev.languages.test_runs import Selection, TestRun
from loopdev.reviewers.tests import identity
from loopdev.reviewers.tests.runner import Runner
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import some_of
from loopdev.workspace import paths

MAX_DEFINITIONS = 3  # so that a large change with no test still passes at the default score


def findings(change: Change, base: TestRun, run: TestRun, runner: Runner, timeout: float) -> list[Finding]:
    """One for the missing test, and one for each changed definition. `run` is the green run of the change."""
    changed = list(_changed_definitions(change))
    if not changed or _mends_a_test(base, run) or _has_unknown_tests(change, runner):
        return []
    new = _new_tests(change, base, run)
    if new and _fail_on_the_base(change, new, runner, timeout):
        return []
    if new:
        summary = f"every new or changed test passes without the change: {some_of(new)}"
        missing = Finding("tests", Axis.TESTS, Severity.MEDIUM, summary, file_of(new[0]), 0, "idle-test")
    else:
        summary = "the code changed, and no new or changed test ran"
        missing = Finding("tests", Axis.TESTS, Severity.MEDIUM, summary, changed[0].path, 0, "no-test")
    return [missing, *changed[:MAX_DEFINITIONS]]


def _changed_definitions(change: Change) -> Iterator[Finding]:
    """One that only moved, to another file too, has not changed."""
    before = (file.before for file in change.files if file.before and _is_product(file.before))
    old = {each for path in before for each in language_of(path).behaviours(change.base.text(path)).values()}
    for path, file in (each for each in change.present if _is_product(each[0])):
        language, text = language_of(path), change.head.text(path)
        if not language.has_outlines and file.added:
            yield _unproven(change, path, path, min(file.added))
        for name in (name for name, each in language.behaviours(text).items() if each not in old):
            lines = language.find(text, name)[-1].lines
            yield _unproven(change, path, name, min(file.added & {*lines}, default=lines.start))


def _unproven(change: Change, path: str, name: str, line: int) -> Finding:
    summary = f"no test would fail if the change to {name} were undone"
    evidence = change.head.line(path, line)[:300]
    return Finding("tests", Axis.CORRECTNESS, Severity.MEDIUM, summary, path, line, "unproven", evidence)


def _is_product(path: str) -> bool:
    return paths.is_program(path) and not (registry.is_test_code(path) or registry.is_tool_setting(path))


def _mends_a_test(base: TestRun, run: TestRun) -> bool:
    red = [name for name, case in base.cases.items() if case.red]
    return not run.passed.isdisjoint(red) or any(matches(name, base.broken) for name in run.passed)


def _has_unknown_tests(change: Change, runner: Runner) -> bool:
    """Whether it changes expected output, or tests that cannot be run apart. Those get the benefit of the doubt."""
    edited = (path for path, _ in change.present if registry.is_test_code(path) or paths.is_foreign_test(path))
    return any(not (runner.selective and registry.has_outline(path)) for path in edited)


def _new_tests(change: Change, base: TestRun, run: TestRun) -> list[str]:
    """The functions that pass, and that are new, have a new case or were edited, if only in a table beside them."""
    old, now = (cache(partial(identity.tests_in, side)) for side in (change.base, change.head))
    edited = {path for path, _ in change.present}

    def is_edited(test: str) -> bool:
        before, after = (tests(file_of(test)).get(test) for tests in (old, now))
        return bool(before and after and before.body != after.body)

    passed = set(map(function_of, run.passed))
    new = set(map(function_of, run.passed - base.cases.keys()))
    new |= {test for test in passed if file_of(test) in edited and is_edited(test)}
    tabled = {path for path in edited if registry.is_test_module(path) and _has_another_table(change, path)}
    return sorted(new | {test for test in passed if file_of(test) in tabled})


def _has_another_table(change: Change, path: str) -> bool:
    language = language_of(path)
    old, now = (
        {each.name: each.meaning for each in language.definitions(side.text(path)) if each.kind == "value"}
        for side in (change.base, change.head)
    )
    return any(old.get(name, meaning) != meaning for name, meaning in now.items())


def _fail_on_the_base(change: Change, tests: Sequence[str], runner: Runner, timeout: float) -> bool:
    """Whether one of them does not pass there. To hang, or not to compile, is to fail."""
    files, worktree = sorted(set(map(file_of, tests))), runner.worktree
    if any(not (registry.is_test_code(file) or change.base.has(file)) for file in files):
        return True  # they are inside a new file of source
    worktree.switch(change.base.tree)
    gone = (file.before for file in change.files if file.before and file.before != file.after)
    written: dict[str, bytes | None] = {path: None for path in gone if registry.is_test_code(path)}
    for path, _ in change.present:
        if registry.is_test_code(path) or (path in files and not registry.has_outline(path)):
            written[path] = (change.head.root / path).read_bytes()
        elif path in files:
            with_tests = language_of(path).with_inline_tests_of(worktree.read(path), change.head.text(path))
            written[path] = with_tests.to_bytes()
    run = runner.selecting(Selection(keep=tests)).run(worktree.write(written), timeout, files)
    worktree.switch(change.head.tree)
    is_red = any(case.red for name, case in run.cases.items() if function_of(name) in tests)
    return is_red or not {*tests} <= set(map(function_of, run.passed))
