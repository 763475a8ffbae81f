"""Break the changed lines on purpose, to learn whether the tests would notice."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from hashlib import sha256

from loopdev import progress
from loopdev.jobs.feature.context import Run, Work
from loopdev.languages import registry
from loopdev.languages.interface import Mutant
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import matches
from loopdev.languages.test_runs import TestRun
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import counted

SAMPLE = 5  # some behave just as the original does, so all of them alive still pass at the default score
SLOW_SUITE = 10  # seconds


def weigh(run: Run, work: Work) -> tuple[Finding, ...]:
    """A finding for each of a sample that the files of the frozen tests do not notice. It costs no request."""
    if not (work.frozen.files and run.gate.suite.runner.selective and (some := sample(of(run, work)))):
        return ()
    progress.stage(f"Checks: {counted(len(some), 'mutant')} of the changed lines")
    return findings(survivors(run, work, some, whole_suite=False), some)


def of(run: Run, work: Work) -> list[Mutant]:
    with run.gate.change(work.tree, work.frozen) as change:
        return [
            mutant
            for path, file in change.present
            if registry.has_outline(path) and not registry.is_test_code(path)
            for mutant in language_of(path).mutants(path, change.head.text(path), file.added)
        ]


def sample(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Seeded by the changed code, so that a new test, a comment or another run does not draw again."""
    seed = [(each.path, each.change) for each in mutants]
    drawn = sorted(range(len(mutants)), key=lambda number: sha256(repr((seed, number)).encode()).digest())
    return [mutants[number] for number in sorted(drawn[:SAMPLE])]


def findings(alive: Sequence[Mutant], sampled: Collection[Mutant]) -> tuple[Finding, ...]:
    """Only the sample weighs much, so that to try more mutants costs few more points."""

    def finding(mutant: Mutant) -> Finding:
        severity, summary = Severity.MEDIUM if mutant in sampled else Severity.LOW, f"no test notices {mutant.change}"
        return Finding("mutation", Axis.TESTS, severity, summary, mutant.path, mutant.line, "survivor")

    return tuple(map(finding, alive))


def survivors(run: Run, work: Work, some: Sequence[Mutant], *, whole_suite: bool = True) -> list[Mutant]:
    """In a slow suite the frozen tests go first, and a mutant that hangs is timed against the tests that it is in."""
    suite, files = run.gate.suite, tuple(filter(registry.may_hold_tests, work.frozen.files))
    is_slow = suite.base.seconds > SLOW_SUITE
    frozen = tuple(name for name in work.frozen.ids if is_slow and matches(name, files))
    selections = [*filter(None, (frozen, files)), *([()] if whole_suite else [])]

    @cache
    def unmutated(only: tuple[str, ...]) -> TestRun:
        """Of those tests alone, where an old one may fail for want of the others."""
        return suite.runner.run(work.tree, suite.timeout(20), only)

    def survives(mutant: Mutant) -> bool:
        run.worktree.switch(work.tree)
        tree = run.worktree.write({mutant.path: mutant.applied(run.worktree.read(mutant.path))})
        for only in selections:
            like = unmutated(only) if only and is_slow else None
            if like and (like.stopped or like.broken):  # so they could not tell a mutant from the code
                continue
            result = suite.runner.run(tree, suite.timeout(20, like), only)
            red = {name for name, case in result.cases.items() if case.red}
            if (
                result.stopped
                or result.broken.keys() - suite.base.broken.keys()
                or any(matches(name, work.frozen.ids) for name in red - suite.base.passed)
                or any(not only or name in unmutated(only).passed for name in red & suite.base.passed)
            ):
                return False
        return True

    return [
        m
        for m in some
        if run.ledger.step(f"mutant/{work.tree}/{m.path}/{m.span}/{m.after}", partial(survives, m), bool)
    ]
