"""The tests check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopdev import leaks
from loopdev.languages import registry
from loopdev.languages.change import Change, Found, ToolError
from loopdev.languages.test_ids import file_of, function_of
from loopdev.languages.test_runs import RUNNER, Case, Place, Selection, TestRun
from loopdev.reviewers.tests import control_run, coverage, evidence, required, retired, untested
from loopdev.reviewers.tests.required import Tally
from loopdev.reviewers.tests.runner import Runner
from loopdev.reviewers.tests.unread import Remembered
from loopdev.scorer.report import Axis, Failure, Finding, Severity, Tests

BASE_TIMEOUT = 1800
RERUNS = 3
MAX_FLAKY = 20  # more red tests than this are not chance
MAX_DETAILS = 20


@dataclass(frozen=True)
class Suite:
    runner: Runner
    base_tree: str
    base: TestRun
    needs_a_test: bool = True  # that fails on the base, for a change of behaviour
    _last: list[Remembered] = field(default_factory=list, init=False)  # at most one

    def timeout(self, grace: float = 60, like: TestRun | None = None) -> float:
        """For a run that should take as long as `like` did, or else as the base's."""
        return self.runner.settings.test_timeout or grace + 5 * (like or self.base).seconds

    def quick(self, change: Change) -> tuple[Tests, Found]:
        """The frozen tests alone. An old one that needs what other tests set up is left to the whole suite."""
        tally = required.frozen_only(change, self.base, self._apart(change.head.tree, change.frozen.ids))
        if old := tuple(sorted({function_of(name) for name in tally.red if name in self.base.passed})):
            apart = change.remember(f"apart {old}", lambda: self._apart(self.base_tree, old), TestRun)
            for name in (name for name, case in apart.cases.items() if case.red and name in self.base.passed):
                tally.red.pop(name, None)
        return _counted(tally, set()), Found()

    def _apart(self, tree: str, functions: tuple[str, ...]) -> TestRun:
        runner = self.runner.selecting(Selection(keep=functions))
        return runner.run(tree, self.timeout(20), sorted(set(map(file_of, functions))))

    def full(self, change: Change) -> tuple[Tests, Found]:
        if self.base.stopped:
            raise ToolError(
                f"the base's tests did not finish, so there is nothing to compare with: {self.base.stopped}"
            )
        places = change.project.toolchain.changed_statements(change) if self.runner.selective else []
        earlier = next((each.run for each in self._last if each.stands_for(change.git, change.head.tree, places)), None)
        run = self._with_frozen(change, earlier or self._whole_run(change.head.tree, places), places)
        run = required.as_on_the_base(change, self.base, run)
        tally = required.tally(change, self.base, run)
        tally.not_run |= {} if tally.red else evidence.skipped_tests_of(change, run)
        flaky = self._flaky(change, run, tally)
        if tally.red.keys() <= tally.changed:  # so that a person hears of every changed test at once
            for name, case in self._exposed(change, tally).items():
                tally.count_changed(name, case)
        tally.changed = {
            name for name in tally.changed & self.base.passed if function_of(name) not in change.frozen.ids
        }
        for file in () if tally.red else self._left_out(change, run):
            tally.count(file, Case("errored", "The runner failed, and its report has no test of this new file."))
        findings = [
            Finding("tests", Axis.TESTS, Severity.LOW, f"the new test {name} is skipped", file_of(name), 0, "skipped")
            for name in sorted(set(map(function_of, tally.new_and_skipped)))[:5]
        ]
        findings += [] if tally.red else self._weak_evidence(change, run, places)
        tests = _counted(tally, flaky)
        others = {"flaky": flaky, "red on the base": tests.red_on_base, "did not run": tests.not_run}
        counts = {"not passing": tests.red, **{what: len(names) for what, names in others.items()}}
        detail = ", ".join([f"{tests.passed} passed", *(f"{n} {what}" for what, n in counts.items() if n)])
        if places and run.unreached is None and not tally.red:
            detail += ", with no measure of which changed lines they run"
        detail += ", before an edit of documents that no test opens" if earlier else ""
        return tests, Found(findings, detail, gap="" if tally.red else self._gap(change, run, tally))

    def _exposed(self, change: Change, tally: Tally) -> dict[str, Case]:
        """What the control run finds, unless the old tests only miss a private helper that was removed."""

        def run(each: Change) -> dict[str, Case]:
            found = control_run.exposed(each, self.base, tally, self.runner, self.timeout())
            return {name: case for name, case in found if function_of(name) not in tally.obsolete}

        exposed = run(change)
        if not (in_need := retired.missing_a_helper(change, exposed)):
            return exposed
        helped = run(retired.with_helpers_back(change, self.runner.worktree))
        return {name: helped.get(name, case) for name, case in exposed.items() if name in helped or name not in in_need}

    def _weak_evidence(self, change: Change, run: TestRun, places: list[Place]) -> list[Finding]:
        """Where no test shows the change at all, the lines that none runs say little more."""
        found = untested.findings(change, self.base, run, self.runner, self.timeout(20)) if self.needs_a_test else []
        unreached = [] if run.unreached is None else coverage.findings(change, places, run.unreached)
        return [*found, *(unreached[: untested.MAX_DEFINITIONS] if found else unreached)]

    def _whole_run(self, tree: str, places: list[Place]) -> TestRun:
        run = self.runner.run(tree, self.timeout(), watch=places)
        is_as_good = not run.stopped and self.base.passed <= run.passed
        self._last[:] = [Remembered(tree, places, run)] if is_as_good else []
        return run

    def _gap(self, change: Change, run: TestRun, tally: Tally) -> str:
        if RUNNER in run.broken:
            return f"the runner fails on the base too. {run.broken[RUNNER]}"
        return evidence.gap(change, self.runner, run, tally.not_run, self.timeout())

    def _left_out(self, change: Change, run: TestRun) -> Iterator[str]:
        """New files of tests that a report omits, behind a failure that old red tests seem to explain."""
        new = (file.after for file in change.files if file.after and not file.before)
        for path in new if run.code and not self.runner.selective and RUNNER not in run.broken else ():
            if registry.is_test_module(path) or re.search(r"[._](?:test|spec)\.\w+$|__tests__/[^/]+\.[jt]sx?$", path):
                self.runner.worktree.switch(change.head.tree)
                without = self.runner.run(self.runner.worktree.write({path: None}), self.timeout())
                if len(without.cases) >= len(run.cases):
                    yield path

    def _with_frozen(self, change: Change, run: TestRun, watch: list[Place]) -> TestRun:
        """Frozen tests may lie outside the project's suite. Their neighbours there were not run on the base."""
        seen = {file_of(name) for name in (*run.cases, *run.broken, *self.base.cases, *self.base.broken)}
        outside = [file for file in set(map(file_of, change.frozen.ids)) - seen if change.head.has(file)]
        if run.stopped or not outside or not self.runner.selective:
            return run
        runner = self.runner.selecting(Selection(keep=change.frozen.ids))
        extra = runner.run(change.head.tree, self.timeout(), sorted(outside), watch)
        cases, broken = run.cases | extra.cases, run.broken | extra.broken
        # Only what both runs missed is missed.
        unreached, untested = (
            None if first is None or second is None else tuple(place for place in first if place in second)
            for first, second in ((run.unreached, extra.unreached), (run.untested, extra.untested))
        )
        return TestRun(cases, broken, extra.stopped, run.seconds, unreached, untested, run.code)

    def _flaky(self, change: Change, run: TestRun, tally: Tally) -> set[str]:
        """Take out of `tally` the tests that pass when run again. A frozen one stays red: chance is no evidence."""
        suspects = {
            n for n in tally.red if n in run.cases and run.cases[n].red and function_of(n) not in change.frozen.ids
        }
        if run.stopped or not suspects or len(tally.red) > min(MAX_FLAKY, len(suspects)):
            return set()
        tree, alone = change.head.tree, set[str]()
        for _ in range(RERUNS):
            if alone < suspects:
                only = sorted(set(map(function_of, suspects - alone)))
                alone |= self.runner.run(tree, self.timeout(), only).passed & suspects
        # Passing alone is not enough: the change may break it through what another test leaves behind.
        flaky = set() if self.runner.selective else alone
        for _ in range(RERUNS):
            if flaky < alone:
                flaky |= self.runner.run(tree, self.timeout()).passed & alone
        for name in flaky:
            del tally.red[name]
        return flaky


def _counted(tally: Tally, flaky: set[str]) -> Tests:
    red: list[tuple[str, Case]] = list(tally.red.items())
    errored = sum(case.result == "errored" for _, case in red)
    return Tests(
        passed=len(tally.passed),
        failed=len(red) - errored,
        errored=errored,
        failures=tuple(
            Failure(leaks.redact(name), case.detail if n < MAX_DETAILS else "", name in tally.changed)
            for n, (name, case) in enumerate(red)
        ),
        red_on_base=tuple(sorted(map(leaks.redact, tally.red_on_base))),
        not_run=tuple(sorted(map(leaks.redact, tally.not_run))),
        flaky=tuple(sorted(map(leaks.redact, flaky))),
    )
