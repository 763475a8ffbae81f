"""The required tests: frozen, new, or passing on the base. One that is skipped or gone has failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from loopdev.languages import not_run_causes, registry
from loopdev.languages.change import Change, Side
from loopdev.languages.test_ids import file_of, function_of, matches
from loopdev.languages.test_runs import Case, TestRun
from loopdev.reviewers.tests import identity, retired
from loopdev.reviewers.tests.identity import Move


@dataclass
class Tally:
    passed: set[str] = field(default_factory=set)
    red: dict[str, Case] = field(default_factory=dict)
    red_on_base: set[str] = field(default_factory=set)  # they ran and failed there too
    not_run: dict[str, Case] = field(default_factory=dict)  # nor did they on the base, if it has them
    new_and_skipped: set[str] = field(default_factory=set)
    moved: Mapping[str, Move] = field(default_factory=dict)
    obsolete: set[str] = field(default_factory=set)  # functions that went with the private helper that they tested
    changed: set[str] = field(default_factory=set)  # red for being edited or removed, which a person may allow

    def count_changed(self, name: str, case: Case) -> None:
        self.count(name, case)
        self.changed.add(name)

    def count(self, name: str, case: Case) -> None:
        if case.result == "passed":
            self.passed.add(name)
        else:
            self.passed.discard(name)
            self.red[name] = case if case.red else Case("failed", "It is skipped, and it is required.")


def as_on_the_base(change: Change, base: TestRun, run: TestRun) -> TestRun:
    """`run`, with the base's ids in place of those that are new each time."""
    old_ids = identity.renamed_cases(change, base.cases, run.cases)
    return replace(run, cases={old_ids.get(name, name): case for name, case in run.cases.items()})


def frozen_only(change: Change, base: TestRun, now: TestRun) -> Tally:
    """An old test that was rewritten by a ruling keeps the cases that it skipped or expected to fail."""
    tally, by_function = Tally(), _by_function(now)
    for function in change.frozen.ids:
        cases = by_function.get(function, {function: _missing(function, now)})
        may_skip = function in change.frozen.excused and any(each.result == "passed" for each in cases.values())
        for name, case in cases.items():
            if not (may_skip and name in base.cases and case.result == base.cases[name].result == "skipped"):
                tally.count(name, case)
    return tally


def tally(change: Change, base: TestRun, now: TestRun) -> Tally:
    result = frozen_only(change, base, now)
    frozen, old, new = set(change.frozen.ids), _by_function(base), _by_function(now)
    gone = [name for name in old.keys() - new.keys() if file_of(name) not in now.broken and not now.stopped]
    result.moved = identity.moves(change, gone, new.keys() - old.keys())
    origin = {move.to: name for name, move in result.moved.items()}
    standing = {name for file in set(map(file_of, gone)) for name in identity.tests_in(change.head, file)}
    deleted = [name for name in gone if name not in result.moved and name not in standing]
    result.obsolete = retired.of_removed_helpers(change, deleted)
    may_go = result.obsolete | retired.merged(change, deleted, set(map(function_of, now.passed)))
    may_go |= retired.renamed_helpers(change, deleted)

    for function, cases in old.items():
        passing = [name for name, case in cases.items() if case.result == "passed"]
        if not (function in new or function in result.moved or function in frozen or function in may_go):
            for name in (name for name in passing if not matches(name, change.frozen.excused)):
                (result.count_changed if function in gone else result.count)(name, _missing(name, now))

    # A JUnit report need not say which tests are the frozen ones, so then no red or newly skipped test is excused.
    unattributed = bool(change.settings.test_command and change.frozen.files)
    for function, cases in new.items():
        was = origin.get(function, function)
        for name, case in cases.items() if function not in frozen else ():
            before = base.cases.get(was + name.removeprefix(function))
            if unattributed and name.endswith(change.frozen.files):  # how Node reports a file that ran no test
                result.count(name, case if case.red else Case("failed", "No test in it ran."))
            elif case.result == "passed" or (unattributed and (case.red or not before)):
                result.count(name, case)
            elif (before and before.red) or (not before and _was_uncollectable(change, base, function)):
                if case.obstacle:
                    result.not_run[name] = case
                elif case.red:
                    result.red_on_base.add(name)
            elif case.red or (before and before.result == "passed" and not matches(name, change.frozen.excused)):
                (result.count if case.red else result.count_changed)(name, case)
            elif case.obstacle:
                result.not_run[name] = case
            elif not before:
                result.new_and_skipped.add(name)
        for name in _lost_cases(change, old.get(function, {}), cases):
            result.count_changed(name, Case("failed", "This case passed on the base, and is no longer collected."))

    for function in _gutted(change):
        for name in new.get(function, {}).keys() & base.passed & result.passed:
            result.count_changed(name, Case("failed", "It no longer asserts anything, so in effect it is gone."))

    renamed = {file.after: file.before for file in change.files}
    for file, detail in now.broken.items():
        if renamed.get(file, file) in base.broken and file not in change.frozen.files and not unattributed:
            result.not_run |= uncollected(change.head, file, detail)
        elif not any(matches(name, [file]) for name in result.red):
            result.count(file or "the test suite", Case("errored", detail))
    if now.stopped and not result.red:
        result.count("the test suite", Case("errored", f"The run did not reach its end: {now.stopped}"))
    return result


def uncollected(side: Side, file: str, detail: str) -> dict[str, Case]:
    """The tests in a file or a folder that could not be collected, or else its own name."""
    inside = [str(each.relative_to(side.root)) for each in sorted((side.root / file).rglob("*"))] or [file]
    modules = (each for each in inside if registry.may_hold_tests(each))
    names = [name for each in modules for name in identity.tests_in(side, each)] or [file or "the test suite"]
    return dict.fromkeys(names, Case("errored", detail, not_run_causes.of("errored", detail)))


def _lost_cases(change: Change, before: dict[str, Case], after: dict[str, Case]) -> Iterator[str]:
    """Parametrized cases that were deselected. Where the test's own file changed, the control run decides."""
    lost = [name for name, case in before.items() if case.result == "passed" and name not in after]
    edited = any(file.after == file_of(name) for file in change.files for name in lost[:1])
    if not edited and len(after) < len(before):
        yield from (name for name in lost[: len(before) - len(after)] if not matches(name, change.frozen.excused))


def _gutted(change: Change) -> Iterator[str]:
    for path in (path for path, _ in change.present if registry.may_hold_tests(path)):
        before, after = (identity.tests_in(side, path) for side in (change.base, change.head))
        for name in (name for name in before.keys() & after.keys() if not matches(name, change.frozen.excused)):
            # A call may be to a helper that now holds the assertions.
            if before[name].asserts and not (after[name].asserts or after[name].calls):
                yield name


def _was_uncollectable(change: Change, base: TestRun, function: str) -> bool:
    file = file_of(function)
    return file in base.broken and function in identity.tests_in(change.base, file)


def _missing(name: str, run: TestRun) -> Case:
    if broken := next((detail for file, detail in run.broken.items() if matches(name, [file])), None):
        return Case("errored", broken)
    return Case("failed", f"It never ran: {run.stopped}" if run.stopped else "It is gone, or no longer collected.")


def _by_function(run: TestRun) -> dict[str, dict[str, Case]]:
    grouped: dict[str, dict[str, Case]] = defaultdict(dict)
    for name, case in run.cases.items():
        grouped[function_of(name)][name] = case
    return dict(grouped)
