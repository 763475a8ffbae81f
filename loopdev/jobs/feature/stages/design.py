"""Design: the approach, and the rubric that the tests and the judge hold the work to."""

from loopdev import progress
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run
from loopdev.ledger.documents import Design
from loopdev.router.models import Role
from loopdev.router.prompt import LOOKUPS


def design(run: Run, context: tuple[str, ...], again: str = "", *, has_red_tests: bool = False) -> Design:
    progress.stage("Design")
    context = run.journal.recall("design", run.feature), *context
    prompt = run.prompt("design", context, run.effort, 0 if run.is_short else LOOKUPS, has_red_tests=has_red_tests)
    return run.models.record(f"design{again}", Role.DESIGN, prompt, Design, checked)


def checked(design: Design) -> Design:
    if len({criterion.id for criterion in design.criteria}) < len(design.criteria):
        raise Rejected("two criteria have the same id")
    return design.model_copy(update={"title": title(design.title)})


def title(text: str) -> str:
    """One line that fits a commit's subject."""
    line = " ".join(text.split()) or "change"
    return line if len(line) <= 60 else (line[:58].rpartition(" ")[0] or line[:57]) + "..."
