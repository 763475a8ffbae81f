"""The tests check."""

from dataclasses import dataclass, replace

from loopdev import leaks
from loopdev.reviewers.interface import Change, Found, ToolError
from loopdev.reviewers.tests import control, reach, required
from loopdev.reviewers.tests.identity import file_of, function_of
from loopdev.reviewers.tests.required import Tally
from loopdev.reviewers.tests.runner import Case, Runner, TestRun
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

    def timeout(self, grace: float = 60) -> float:
        return self.runner.settings.test_timeout or grace + 5 * self.base.seconds

    def quick(self, change: Change) -> tuple[Tests, Found]:
        """The frozen tests alone."""
        runner = replace(self.runner, keep=change.frozen.ids)
        run = runner.run(change.head.tree, self.timeout(20), sorted(set(map(file_of, change.frozen.ids))))
        return _counted(required.frozen_only(change, run), set()), Found()

    def full(self, change: Change) -> tuple[Tests, Found]:
        if self.base.stopped:
            raise ToolError(
                f"the base's tests did not finish, so there is nothing to compare with: {self.base.stopped}"
            )
        places = reach.watched(change) if self.runner.selective else []
        run = self._with_frozen(change, self.runner.run(change.head.tree, self.timeout(), watch=places))
        tally = required.tally(change, self.base, run)
        flaky = self._flaky(change, run, tally)
        if not tally.red:
            for name, case in control.exposed(change, self.base, tally, self.runner, self.timeout()):
                tally.count(name, case)
        findings = [
            Finding("tests", Axis.TESTS, Severity.LOW, f"the new test {name} is skipped", file_of(name), 0, "skipped")
            for name in sorted(set(map(function_of, tally.new_and_skipped)))[:5]
        ]
        if run.unreached is not None and not tally.red:
            findings += reach.findings(change, places, run.unreached)
        tests = _counted(tally, flaky)
        counts = ((tests.red, "not passing"), (len(flaky), "flaky"), (len(tests.red_on_base), "red on the base"))
        return tests, Found(
            findings, ", ".join([f"{tests.passed} passed", *(f"{n} {what}" for n, what in counts if n)])
        )

    def _with_frozen(self, change: Change, run: TestRun) -> TestRun:
        """Frozen tests may lie outside the folders that the project's suite collects."""
        seen = {file_of(name) for name in (*run.cases, *run.broken, *self.base.cases, *self.base.broken)}
        outside = [file for file in set(map(file_of, change.frozen.ids)) - seen if change.head.has(file)]
        if run.stopped or not outside or not self.runner.selective:
            return run
        extra = self.runner.run(change.head.tree, self.timeout(), sorted(outside))
        return TestRun(run.cases | extra.cases, run.broken | extra.broken, extra.stopped, run.seconds)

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
            Failure(leaks.redact(name), case.detail if n < MAX_DETAILS else "") for n, (name, case) in enumerate(red)
        ),
        red_on_base=tuple(sorted(map(leaks.redact, tally.red_on_base))),
        flaky=tuple(sorted(map(leaks.redact, flaky))),
    )
