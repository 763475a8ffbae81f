"""The stages before the tests: screening, Locate, the choice of depth, the design and the plan."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from loopdev.jobs.feature import depth
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.pipeline import Stage
from loopdev.jobs.feature.request import Start
from loopdev.jobs.feature.stages import approval, design, locate, not_installed, plan, red_tests, screening, tests
from loopdev.jobs.feature.stages.located import Located
from loopdev.jobs.feature.stages.plan import Planned, Planner
from loopdev.languages import registry
from loopdev.ledger.documents import Design
from loopdev.router.models import Role, named_ladders

T = TypeVar("T")


def think(run: Run, start: Start, work: Work) -> tuple[Run, Planned]:
    """The run at its depth, and what it is to build."""
    if given := start.plan:
        run = depth.choose(run, start, {each.file for each in given.plan.units if registry.has_outline(each.file)})
        return run, Planned(design.checked(given.design), plan.checked(run, given.design, given.plan))
    if Stage.SCREENING in run.pipeline:
        screening.screen(run)
    red = () if work.frozen.files else tuple(filter(None, red_tests.context(run)))
    given_tests = (run.repo.whole(path, 12_000) for path in work.frozen.files)
    located = locate.locate(run, start.files, (*given_tests, *red, *not_installed.context(run, start.files)))
    run = depth.choose(run, start, located.sources, located.size)

    def approved(draft: Callable[[str], T], design_of: Callable[[T], Design]) -> T:
        return approval.of_the_rubric(run, draft, design_of) if start.approvals else draft("")

    def planned(rubric: Design | None, again: str = "") -> Planned:
        if start.files:
            return plan.of_files(run, rubric, start.files)
        planner = _planner(run, start, located, rubric, has_red_tests=bool(red))
        context = *run.models.looked_up, *located.for_plan(rubric, short=run.is_short and bool(rubric))
        if planner.test_module:
            context += tuple(tests.module_view(run, planner.test_module, examples=not located.has_tests))
        return planner.plan(context, rubric, again)

    if Stage.DESIGN not in run.pipeline:
        return run, approved(partial(planned, None), lambda made: made.design)
    designing = partial(design.design, run, located.for_design(short=run.is_short), has_red_tests=bool(red))
    rubric = approved(designing, lambda made: made)
    return run, planned(run.ledger.step("design", lambda: rubric, Design))


def _planner(run: Run, start: Start, located: Located, rubric: Design | None, *, has_red_tests: bool) -> Planner:
    """After a short design, the tests' model plans and writes the tests at once, unless the user named a planner."""
    named = named_ladders(run.settings.models, start.model_flags)
    if not (run.is_short and rubric) or named.get(Role.PLAN) not in (None, named.get(Role.TESTS)):
        return Planner(run, Role.PLAN, has_red_tests)
    # A local model needs its reply held to a schema, which leaves no place for code.
    if start.tests or start.plan_only or run.models.router.is_local(Role.TESTS, 0):
        return Planner(run, Role.TESTS, has_red_tests)
    module = next(iter(located.test_modules), None) or plan.default_test_file(run, located.sources)
    return Planner(run, Role.TESTS, has_red_tests, module)
