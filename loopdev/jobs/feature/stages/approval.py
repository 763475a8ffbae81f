"""--gate: a person approves the rubric, and each iteration."""

from collections.abc import Callable
from itertools import count
from typing import TypeVar

from loopdev import leaks
from loopdev.errors import NeedsInput
from loopdev.jobs.feature.context import Run, Work
from loopdev.ledger.documents import Design
from loopdev.scorer.progress import Scored
from loopdev.scorer.report import Axis, Finding, Severity

T = TypeVar("T")

NAME = "person"


def of_the_rubric(run: Run, draft: Callable[[str], T], design_of: Callable[[T], Design]) -> T:
    """`draft` is given the end of its key, and is called again after each objection."""
    for number in count():
        design = design_of(made := draft(f"/again{number}" if number else ""))
        criteria = (f"  {each.id} ({each.kind}): {each.text}" for each in design.criteria)
        shown = "\n".join(filter(None, (design.title, design.approach, *criteria)))
        if not (change := _decision(run, f"rubric/{number}", "the rubric", shown)):
            return made
        run.models.tell(f"Of this draft of the rubric:\n{shown}\n  they said: {change}")
    raise AssertionError("unreachable")


def of_an_iteration(run: Run, number: int, work: Work, scored: Scored) -> tuple[Finding, ...]:
    """An objection is a finding. An approval lifts none."""
    verdict = "; ".join(scored.score.reasons) or "it passes the gate"
    changed = run.worktree.git.text("diff", "--stat", "--no-color", run.since, work.commit)
    lines = (f"Iteration {number}: {verdict}", *(f"  {each}" for each in scored.report.findings[:10]), changed)
    shown = "\n".join((*lines, f"To read it: git diff {run.since[:10]} {work.commit[:10]}"))
    if not (change := _decision(run, f"{number}/{work.tree}", f"iteration {number}", shown)):
        return ()
    run.models.tell(change)
    return (Finding(NAME, Axis.CORRECTNESS, Severity.HIGH, f"The user asks: {change}"),)


def _decision(run: Run, key: str, what: str, shown: str) -> str:
    def ask() -> str:
        if (decision := run.models.person.approve(shown)) is None:
            raise NeedsInput(f"{what} waits for your approval")
        return leaks.redact(decision)

    return run.ledger.step(f"approval/{key}", ask, str)
