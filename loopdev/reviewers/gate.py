"""Every free check, on one tree against one base. `loopdev check` and the pipeline both come through here."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from loopdev import leaks, progress
from loopdev.errors import LoopdevError
from loopdev.languages import registry
from loopdev.languages.change import Change, Found, Frozen, NotApplicable, Reviewer, Side, ToolError, by_name
from loopdev.languages.generic import junit
from loopdev.languages.interface import Missing
from loopdev.languages.project import Project
from loopdev.languages.test_runs import Case, TestRun
from loopdev.reviewers import commands, finding_ids, secrets, swallowed_errors, syntax
from loopdev.reviewers import frozen as frozen_tests
from loopdev.reviewers.tests.required import uncollected
from loopdev.reviewers.tests.runner import Runner
from loopdev.reviewers.tests.suite import BASE_TIMEOUT, Suite
from loopdev.scorer.report import Check, Finding, Report, State, Tests
from loopdev.settings import Settings
from loopdev.workspace import paths, process
from loopdev.workspace.cache import ResultCache
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)

UNCHECKED = "not checked"
# For every language, and fast enough to run on each of the coder's candidates. A toolchain adds its own.
CHECKS: dict[str, Reviewer] = {
    "syntax": syntax.check,
    "secrets": secrets.check,
    "integrity": frozen_tests.check,
}


@dataclass(frozen=True)
class Gate:
    """`request` is what the change is meant to do, where that is known."""

    suite: Suite
    base: Side
    memo: ResultCache
    request: str
    instead: Mapping[str, Reviewer] = field(default_factory=dict)  # checks that stand in for the usual ones
    finds_swallowed_errors: bool = True

    @classmethod
    @contextmanager
    def open(
        cls, worktree: Worktree, base: str, project: Project, settings: Settings, request: str = ""
    ) -> Iterator["Gate"]:
        """Runs the base's tests, unless their results are remembered."""
        tree, runner = worktree.git.tree_of(base), Runner(worktree, project, settings)
        memo = ResultCache(f"{tree} {project.fingerprint}")
        with scratch_folder() as folder:
            worktree.git.export(tree, folder)
            run = _baseline(runner, tree, memo)
            red = frozenset((*run.broken, *(name for name, case in run.cases.items() if case.red)))
            yield cls(Suite(replace(runner, red_on_base=red), tree, run), Side(tree, folder), memo, request)

    @property
    def not_run(self) -> dict[str, Case]:
        """The base's tests that cannot be run here."""
        run = self.suite.base
        files = (uncollected(self.base, file, detail) for file, detail in run.broken.items())
        cases = {**run.cases, **{name: case for file in files for name, case in file.items()}}
        return {name: case for name, case in cases.items() if case.obstacle}

    def missing_modules(
        self, given: TestRun | None = None, tests: Collection[str] = (), files: Sequence[str] = ()
    ) -> Missing | None:
        """What the base needs and its environment lacks. `given` is the run of the user's own `tests`."""
        runner, base = self.suite.runner, self.base
        sides = runner.worktree.git, base, base, (), Frozen(base.tree)
        unchanged = Change(*sides, runner.project, runner.settings, self.request, "", self.memo)
        return runner.project.toolchain.missing_modules(unchanged, self.suite.base, given or TestRun(), tests, files)

    def broken_tool(self) -> str:
        """Why a check cannot run even on the base, if one cannot."""
        project = self.suite.runner.project
        try:
            project.toolchain.try_tools(project, self.base.root)
        except ToolError as error:
            return leaks.redact(str(error))
        return ""

    def using(self, project: Project) -> "Gate":
        """With more packages than the base's tests ran with."""
        suite = replace(self.suite, runner=replace(self.suite.runner, project=project))
        return replace(self, suite=suite, memo=ResultCache(f"{self.base.tree} {project.fingerprint}"))

    def needing_no_test(self) -> "Gate":
        """For a refactor, or where a test is known to have failed on the base."""
        return replace(self, suite=replace(self.suite, needs_a_test=False))

    def without_weak_evidence(self) -> "Gate":
        """A missing or idle test and a swallowed error cost no points."""
        return replace(self.needing_no_test(), finds_swallowed_errors=False)

    @contextmanager
    def change(self, tree: str, frozen: Frozen, history: str = "") -> Iterator[Change]:
        """The worktree is left holding `tree`."""
        runner = self.suite.runner
        git = runner.worktree.git
        with scratch_folder() as folder:
            with process.SecondThread() as beside:
                exported = beside.submit(partial(git.export, tree, folder))
                runner.worktree.switch(tree)
                head, files = Side(tree, folder), git.changes(self.base.tree, tree)
                exported.result()
            yield Change(
                git, self.base, head, files, frozen, runner.project, runner.settings, self.request, history, self.memo
            )

    def reviewers(self, *, quick: bool) -> dict[str, Reviewer]:
        languages = (language.checks(quick=quick) for language in registry.LANGUAGES)
        return by_name(self.suite.runner.project.toolchain.checks(quick=quick), CHECKS, *languages)

    def report(self, tree: str, frozen: Frozen, *, quick: bool = False, history: str = "") -> Report:
        """A `quick` report has only the frozen tests and the fast checks, and is no evidence for a pass."""
        own = {leaks.redact(command): partial(commands.check, command) for command in self.suite.runner.settings.checks}
        reviewers = self.reviewers(quick=quick)
        reviewers |= {swallowed_errors.NAME: swallowed_errors.check} if self.finds_swallowed_errors else {}
        reviewers |= {} if quick else {**own, **self.instead}
        tests = Tests()

        def run_tests(change: Change) -> Found:
            nonlocal tests
            tests, found = self.suite.quick(change) if quick else self.suite.full(change)
            return found

        with self.change(tree, frozen, history) as change, process.SecondThread() as beside:
            pending = [
                beside.submit(partial(_outcome, name, partial(each, change))) for name, each in reviewers.items()
            ]
            check, found = _outcome("tests", partial(run_tests, change))
            results = [(replace(check, state=State.FOUND) if tests.red else check, found)]
            results += (each.result() for each in pending)
            unchecked = [leaks.redact(what) for _, found in results for what in found.unchecked]
            results += ((Check(UNCHECKED, State.NOT_APPLICABLE, what), Found()) for what in unchecked)
            results += ((check, Found()) for check in _unchecked(change))
            findings = distinct([finding for _, found in results for finding in found.findings])
            findings = finding_ids.identified(findings, tree, change.head.text)
        self.suite.runner.worktree.switch(tree)
        return Report(
            tests=tests,
            findings=findings,
            leaked=any(found.leaked for _, found in results),
            critical_cves=sum(found.critical_cves for _, found in results),
            checks=tuple(check for check, _ in results),
        )


def distinct(findings: list[Finding]) -> tuple[Finding, ...]:
    """Worst first. Where two checks object to one line on one axis, they have seen one flaw: the worse stands."""
    kept: list[Finding] = []
    claimed: dict[tuple[str, int, str], str] = {}
    for finding in sorted(findings, key=lambda each: -each.severity.penalty):
        if (
            not finding.line
            or finding.is_secret  # to accept it, or a flaw beside it, is not to accept both
            or claimed.setdefault((finding.path, finding.line, finding.axis), finding.source) == finding.source
        ):
            texts = (finding.source, finding.summary, finding.path, finding.evidence)
            source, summary, path, evidence = map(leaks.redact, texts)
            kept.append(replace(finding, source=source, summary=summary, path=path, evidence=evidence))
    return tuple(kept)


def _outcome(name: str, check: Callable[[], Found]) -> tuple[Check, Found]:
    try:
        found = check()
    except NotApplicable as reason:
        return Check(name, State.NOT_APPLICABLE, str(reason)), Found()
    except Exception as error:  # a check that breaks in any way has not passed
        log.debug("The %s check failed", name, exc_info=True)
        return Check(
            name, State.ERRORED, leaks.redact(str(error) if isinstance(error, LoopdevError) else repr(error))
        ), Found()
    if found.gap:
        return Check(name, State.ERRORED, leaks.redact(found.gap)), found
    if found.unchecked and not (found.detail or found.findings):
        return Check(name, State.NOT_APPLICABLE, "none of its tools can run here"), found
    return Check(name, State.FOUND if found.findings else State.PASSED, found.detail), found


def _unchecked(change: Change) -> Iterator[Check]:
    """What the result must say that it could not check."""
    foreign = (path for path, _ in change.present if paths.is_program(path) and not registry.has_outline(path))
    if suffixes := sorted({PurePosixPath(path).suffix for path in foreign}):
        what = f"loopdev has no linter, security rules or coverage for {' or '.join(suffixes)} files"
        yield Check(UNCHECKED, State.NOT_APPLICABLE, what)
    for path, file in change.present:
        if registry.has_outline(path) and (
            kind := registry.language_of(path).unwatched(change.head.text(path), file.added)
        ):
            yield Check(UNCHECKED, State.NOT_APPLICABLE, f"whether a test runs the changed lines of {kind} in {path}")
    if change.settings.test_command and not junit.has_report(change.settings.test_command):
        what = "the test command has no {junit}, so only its exit code is known, and no skipped or removed test"
        yield Check(UNCHECKED, State.NOT_APPLICABLE, what)


def _baseline(runner: Runner, tree: str, memo: ResultCache) -> TestRun:
    def run() -> TestRun:
        progress.stage("Baseline: running the base's tests")
        result = runner.run(tree, runner.settings.test_timeout or BASE_TIMEOUT)
        if result.stopped:
            raise ToolError(result.stopped)  # and so is not remembered
        return result

    try:
        if runner.settings.allow_ports:  # what the host's server holds can change, and an old failure excuses a new one
            return run()
        return memo(f"test run {runner.settings.test_command}", run, TestRun)
    except ToolError as error:
        return TestRun(stopped=str(error))
