"""The control experiment: the base's tests and test set-up, run on the changed code.

A test that passes in the real run and fails here passes because it was edited, or because a hook, a
fixture or a setting was: whatever the spelling, not because the code is right.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages import registry
from loopdev.languages.change import Change
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of, matches
from loopdev.languages.test_runs import Case, Selection, TestRun
from loopdev.reviewers.tests import identity, retired
from loopdev.reviewers.tests.required import Tally, as_on_the_base
from loopdev.reviewers.tests.runner import Runner
from loopdev.workspace import paths
from loopdev.workspace.git import Changed
from loopdev.workspace.source import Source


def exposed(change: Change, base: TestRun, tally: Tally, runner: Runner, timeout: float) -> Iterator[tuple[str, Case]]:
    """The tests that pass only thanks to an edit of the tests or their set-up."""
    frozen, toolchain = change.frozen, change.project.toolchain
    of_tests = [file for file in change.files if _can_change_results(change, file)]
    shared = not runner.selective or any(
        not registry.may_hold_tests(file.before or file.after or "") or toolchain.affects_other_tests(change, file)
        for file in of_tests
    )
    of_doctests = [file for file in _doctest_edits(change, base, tally) if file not in of_tests]
    edits = [*of_tests, *of_doctests]
    edited = {file.before for file in edits}
    on_base = [name for name in frozen.ids if shared and change.base.has(file_of(name))]
    watched = {name for name in base.passed if shared or file_of(name) in edited}
    watched |= {name for name in tally.passed if function_of(name) in on_base}
    watched = {name for name in watched if name not in tally.red and not matches(name, frozen.excused)}
    # A doctest goes where its function goes, so one that moved unchanged has nothing more to show.
    watched -= {name for name, move in tally.moved.items() if not move.edited and _has_doctests(file_of(name))}
    watched = {name for name in watched if name in tally.passed or not _stays_as_changed(change, name)}
    if not watched or not edits:
        return
    runner.worktree.switch(change.head.tree)
    inline = [file for file in edits if registry.has_inline_tests(file.before or "")]
    inline += (file for file in of_doctests if registry.has_outline(file.before or ""))
    whole = [file for file in edits if file not in inline]
    restored: dict[str, bytes | None] = {
        file.after: None for file in whole if file.after and file.after not in frozen.files
    }
    restored |= {
        f.before: (change.base.root / f.before).read_bytes() for f in whole if f.before and f.before not in frozen.files
    }
    restored |= _following_renames(change, restored)
    # A module that was split into a package of the same name cannot stand beside it.
    packages = tuple(f"{PurePosixPath(path).with_suffix('')}/" for path, data in restored.items() if data is not None)
    restored |= {file.after: None for file in change.files if file.after and file.after.startswith(packages)}
    for file, path in ((file, file.after) for file in inline if file.after and file.after not in frozen.files):
        tests = change.base.text(file.before)
        restored[path] = language_of(path).with_inline_tests_of(runner.worktree.read(path), tests).to_bytes()
    tree = runner.worktree.write(restored)
    only_moved = (file for file in change.files if file not in edits and registry.may_hold_tests(file.before or ""))
    moved = {file.before: file.after for file in (*inline, *only_moved) if file.before and file.after}

    def run_of(chosen: Runner, names: Iterable[str]) -> TestRun:
        """Tests that stay where their file has moved get their old ids back."""
        files = {moved.get(file, file) for file in map(file_of, names)}
        run = chosen.run(tree, timeout, sorted(file for file in files if (runner.worktree.root / file).is_file()))
        was = {after: before for before, after in moved.items()}
        cases = {was.get(file_of(n), file_of(n)) + n.removeprefix(file_of(n)): case for n, case in run.cases.items()}
        broken = {was.get(file, file): detail for file, detail in run.broken.items()}
        return as_on_the_base(change, base, replace(run, cases=cases, broken=broken))

    run = run_of(runner, () if shared else watched)
    if suspects := [name for name in _not_passing(watched, run) if not _follows_a_rename(change, tally, run, name)]:
        # Once more, in case of a flake. One that ran apart may need what another test sets up, so it gets the whole
        # suite. Under the project's own settings, the edited tests have dealt with any new warning, so one that only
        # trips the old tests is no change of behaviour.
        again = run_of(runner, suspects) if shared else run_of(runner.selecting(Selection(ignoring_warnings=True)), ())
        for name in sorted({*suspects} & {*_not_passing(watched, again)}):
            reason = "It passes only because it, or the test set-up, was changed. As the base has it:"
            yield name, Case("failed", f"{reason}\n{_failure(run, name)}")


def _following_renames(change: Change, restored: Mapping[str, bytes | None]) -> dict[str, bytes]:
    """The old tests with the new names. A file that still has the old word uses it for something else too."""
    files = {path: data for path, data in restored.items() if data and registry.has_outline(path)}
    for old, new in retired.renamed(change).items() if files else ():
        word = rf"\b{re.escape(old)}\b"
        for path in (path for path in files if not re.search(word, change.head.text(path))):
            files[path] = re.sub(word.encode(), new.encode(), files[path])
    return files


def _stays_as_changed(change: Change, name: str) -> bool:
    """Whether it is in a file of source and no function there, as a doctest is not, so that nothing puts it back."""
    file = file_of(name)
    return registry.has_inline_tests(file) and function_of(name) not in identity.tests_in(change.base, file)


def _not_passing(watched: set[str], run: TestRun) -> list[str]:
    """A case whose id holds a time or an address is never seen twice, so there it is the number that counts."""
    wanted, passed = (Counter(map(function_of, names)) for names in (watched, run.passed))
    missing = sorted(watched - run.passed)
    return [name for name in missing if name in run.cases or passed[function_of(name)] < wanted[function_of(name)]]


def _can_change_results(change: Change, file: Changed) -> bool:
    path = file.before or file.after or ""
    if not all(side.has(name) for side, name in ((change.base, file.before), (change.head, file.after)) if name):
        return False
    part = change.project.toolchain.serving(path)
    is_understood = registry.has_outline(path) and part.owns(path) and not part.obstacle
    is_data = not is_understood and (registry.is_test_code(path) or paths.is_foreign_test(path))
    # That is expected output, or a test that only the user's own command runs.
    return (is_data and file.before is not None) or change.project.toolchain.can_change_results(change, file)


def _has_doctests(path: str) -> bool:
    """Of a file in which a test ran, whether it is a document or source, and no file of tests."""
    is_source = registry.has_outline(path) and not (registry.may_hold_tests(path) or registry.is_test_code(path))
    return is_source or paths.is_prose(path)


def _doctest_edits(change: Change, base: TestRun, tally: Tally) -> Iterator[Changed]:
    """The files whose examples passed on the base, and may now expect something else."""
    holders = set(filter(_has_doctests, set(map(file_of, base.passed))))
    rewritten = {file_of(name) for name, move in tally.moved.items() if move.edited}
    for file, path in ((file, file.before) for file in change.files if file.before and file.before in holders):
        language, now = language_of(path), Source(change.head.text(file.after))
        is_same = language.has_outlines and language.with_inline_tests_of(now, change.base.text(path)).text == now.text
        if path in rewritten or not is_same:
            yield file


def _follows_a_rename(change: Change, tally: Tally, run: TestRun, name: str) -> bool:
    """Whether the old test only asks for a name that is gone, and the new one expects just the same of another."""
    function = function_of(name)
    now = tally.moved[function].to if function in tally.moved else function
    old = identity.tests_in(change.base, file_of(function)).get(function)
    new = identity.tests_in(change.head, file_of(now)).get(now)
    gone = change.project.toolchain.serving(file_of(name)).lacks_a_name(_failure(run, name), collected=bool(run.cases))
    deleted = {file.before for file in change.files if not file.after}
    gone |= file_of(name) in deleted and registry.has_inline_tests(file_of(name))  # it has nowhere to be put back
    return bool(gone and old and new and old.expectations == new.expectations)


def _failure(run: TestRun, name: str) -> str:
    if name in run.cases:
        return run.cases[name].detail or run.cases[name].result
    around = (detail for place, detail in run.broken.items() if not place or matches(name, [place]))  # or its folder
    return next(around, "") or run.stopped or "it is not collected"
