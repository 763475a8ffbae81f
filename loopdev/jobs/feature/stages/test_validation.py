"""Generated tests can be wrong. Before they are frozen, they are tried on the base's code."""

import re
from collections.abc import Sequence

from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages import not_installed
from loopdev.languages.not_run_causes import OBSTACLES
from loopdev.languages.registry import has_inline_tests, language_of
from loopdev.languages.test_ids import matches
from loopdev.languages.test_runs import Case, TestRun
from loopdev.ledger.documents import Design, Plan

_ALREADY_PASS = "the tests of {} already pass before the change, so they cannot show that it was made"


def on_the_base(run: Run, design: Design, plan: Plan, work: Work, file: str, added: Sequence[str]) -> None:
    """Raise Rejected unless tests of `new` criteria fail for the right reason, and those of `preserved` ones pass."""
    if missing := [
        c.id for c in design.criteria if c.kind == "new" and c.id in work.evidence and not work.evidence[c.id]
    ]:
        raise Rejected(f"no test is named for {', '.join(missing)}. Give a line such as `{missing[0]}: test_name`")
    here = {c: [name for name in work.evidence.get(c.id, ()) if matches(name, [file])] for c in design.criteria}
    for criterion in (each for each in design.criteria if each.kind == "new" and not here[each]):
        elsewhere = work.evidence.get(criterion.id, ())
        if elsewhere and {*work.frozen.ids}.isdisjoint(elsewhere):  # so they are old ones, which pass
            raise Rejected(_ALREADY_PASS.format(criterion.id))
    if not added and not any(here.values()):
        return
    planned = set(
        re.findall(r"\w+", f"{run.feature} {design.model_dump_json()} {plan.model_dump_json()}".replace("\\n", " "))
    )
    source = run.worktree.read(file)
    run.worktree.switch(run.gate.base.tree)
    if has_inline_tests(file):
        source = language_of(file).with_inline_tests_of(run.worktree.read(file), source.text)
    tree = run.worktree.write({file: language_of(file).with_optional_imports(source, planned).to_bytes()})
    suite, toolchain = run.gate.suite, run.project.toolchain.serving(file)
    result = run.ledger.step(f"trial/{tree}", lambda: suite.runner.run(tree, suite.timeout(20), [file]), TestRun)
    failures = *result.broken.values(), *(case.detail for case in _cases(result, added))
    not_installed.refuse_tests(run, [unit.move_to or unit.file for unit in plan.units], failures)
    if result.stopped or result.broken:
        problem = result.stopped or next(iter(result.broken.values()))
        if result.stopped or not toolchain.missing_name(problem) or toolchain.is_own_mistake(problem, planned):
            raise Rejected(f"the runner cannot run the file on the code as it is now:\n{problem}")
        return  # a planned name is used on import, so every test fails for want of it
    for name in added:
        cases = _cases(result, [name])
        if all(case.result == "skipped" for case in cases):
            raise Rejected(f"{name} is skipped or not collected, so it would show nothing")
        if blocked := next((case for case in cases if case.obstacle in ("django", "database", "network")), None):
            raise Rejected(
                f"{name} can never pass, since {OBSTACLES[blocked.obstacle].cause}. Test the code without that"
            )
        if wrong := next((case for case in cases if toolchain.is_own_mistake(case.detail, planned)), None):
            raise Rejected(f"{name} fails through a mistake of its own, not for want of the change:\n{wrong.detail}")
    shown_new = {name for criterion, names in here.items() if criterion.kind == "new" for name in names}
    for criterion, names in here.items():
        red = [
            case
            for case in _cases(result, names if criterion.kind == "new" else list({*names} - shown_new))
            if case.red
        ]
        if criterion.kind == "new" and names and not red:
            raise Rejected(_ALREADY_PASS.format(criterion.id))
        if criterion.kind == "preserved" and red:
            raise Rejected(
                f"a test of {criterion.id} fails before the change, and must pass before and after:\n{red[0].detail}"
            )


def _cases(result: TestRun, functions: Sequence[str]) -> list[Case]:
    return [case for name, case in result.cases.items() if matches(name, functions)]
