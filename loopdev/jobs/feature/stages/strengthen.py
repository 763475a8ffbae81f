"""Strengthen: break the changed lines on purpose, and have tests written for what no test notices."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from loopdev import progress
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages import tests
from loopdev.languages import registry
from loopdev.languages.change import Change
from loopdev.languages.interface import Mutant
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import matches
from loopdev.ledger.documents import Design, Plan
from loopdev.router.consult import Unanswered
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import counted

MAX_MUTANTS = 20


def strengthen(run: Run, design: Design, plan: Plan, work: Work) -> tuple[Work, tuple[Finding, ...]]:
    """The work with any new tests, and a finding for each mutant that still lives."""
    if not run.gate.suite.runner.selective:
        return work, ()
    with run.gate.change(work.tree, work.frozen) as change:
        made = _mutants(change)
    progress.stage(f"Strengthen: trying {counted(len(made), 'mutant')}")
    alive = _survivors(run, work, made)

    def kills_one(edited: Work) -> None:
        if failures := run.report(edited.tree, edited.frozen, quick=True).tests.failures:
            raise Rejected(f"{failures[0].id} fails on the code as it is, which was accepted:\n{failures[0].detail}")
        if _survivors(run, edited, alive) == alive:
            raise Rejected("the tests still pass with each of those faults")

    if alive and (file := tests.file_for_more(run, plan)):
        faults = "\n".join(f"- {mutant}" for mutant in alive)
        wanted = (
            f"Each fault below was put into the code, and every test still passed. Add tests that catch them:\n{faults}"
        )
        with suppress(Unanswered):
            work = tests.Editor(run, design, plan, file, wanted=wanted, verify=kills_one).edit(
                f"strengthen/{work.tree}", work
            )
            alive = _survivors(run, work, alive)
    # LOW, since a mutant may behave just as the original does.
    found = (
        Finding("mutation", Axis.TESTS, Severity.LOW, f"no test notices {m.change}", m.path, m.line, "survivor")
        for m in alive
    )
    return work, tuple(found)


def _mutants(change: Change) -> list[Mutant]:
    """At most MAX_MUTANTS, spread evenly over the change."""
    every = [
        mutant
        for path, file in change.present
        if registry.has_outline(path) and not registry.is_test_code(path)
        for mutant in language_of(path).mutants(path, change.head.text(path), file.added)
    ]
    return every if len(every) <= MAX_MUTANTS else [every[n * len(every) // MAX_MUTANTS] for n in range(MAX_MUTANTS)]


def _survivors(run: Run, work: Work, some: Sequence[Mutant]) -> list[Mutant]:
    suite = run.gate.suite

    def survives(mutant: Mutant) -> bool:
        run.worktree.switch(work.tree)
        tree = run.worktree.write({mutant.path: mutant.applied(run.worktree.read(mutant.path))})
        for only in (work.frozen.files, ())[not work.frozen.files :]:
            result = suite.runner.run(tree, suite.timeout(10), only)
            red = (name for name, case in result.cases.items() if case.red)
            if (
                result.stopped
                or result.broken.keys() - suite.base.broken.keys()
                or any(n in suite.base.passed or matches(n, work.frozen.ids) for n in red)
            ):
                return False
        return True

    return [
        m
        for m in some
        if run.ledger.step(f"mutant/{work.tree}/{m.path}/{m.span}/{m.after}", partial(survives, m), bool)
    ]
