"""Plan: small ordered units for the coder, and which existing tests must change."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from loopdev import progress
from loopdev.driver.context import Run
from loopdev.driver.stages import dependencies
from loopdev.driver.stages import design as design_stage
from loopdev.driver.stages.branch import slug
from loopdev.errors import Rejected
from loopdev.ledger.documents import Criterion, Design, Plan, TestChange, Unit, Words
from loopdev.reviewers.interface import matches
from loopdev.reviewers.tests.identity import file_of, function_of
from loopdev.router.models import Role
from loopdev.workspace import outline, paths
from loopdev.workspace.worktree import Worktree


class _PlanAndRubric(Plan):
    """Where no design stage ran."""

    title: Words
    criteria: Annotated[tuple[Criterion, ...], Field(min_length=1, max_length=20)]


def plan(
    run: Run, context: tuple[str, ...], design: Design | None, files: Sequence[str], *, has_tests: bool
) -> tuple[Design, Plan]:
    if files:
        whole = Criterion(id="C1", kind="new", text=run.feature)
        design = design or Design(title=design_stage.title(run.feature), approach="", criteria=(whole,))
        made = Plan(
            units=tuple(Unit(file=file, behaviour=run.feature) for file in files),
            test_file=default_test_file(run, files),
        )
    else:
        progress.stage("Plan")
        notes = run.journal.recall("plan", f"{run.feature} {design.approach if design else ''}")
        design, made = _ask(run, (notes, *context), design, has_tests)
    rubric = design
    return run.ledger.step("design", lambda: rubric, Design), run.ledger.step("plan", lambda: made, Plan)


def check_writable(worktree: Worktree, path: str, frozen: Sequence[str] = ()) -> None:
    """Raise Rejected unless the coder may write `path`."""
    if "\0" in worktree.read(path).text:
        raise Rejected(f"{path} is binary, or in UTF-16, and cannot be edited")
    if paths.is_python(path):
        outline.check_depth(worktree.read(path).text, path)
    worktree.check_unprotected(path)
    if paths.is_tool_setting(path):
        raise Rejected(f"{path} is protected: the coder may not change the settings of the tools that check it")
    if path in frozen or paths.is_test_code(path):
        raise Rejected(f"{path} belongs to the tests, which the coder may not write")
    _check_tracked(worktree, path)


def _check_tracked(worktree: Worktree, path: str) -> None:
    if inner := [name for name in worktree.git.submodules(worktree.tree()) if path.startswith(f"{name}/")]:
        raise Rejected(f"{path} belongs to the submodule {inner[0]}, which is another repository")
    if worktree.git.is_ignored(path):
        raise Rejected(f"{path} is ignored by git")


def checked_units(run: Run, units: Sequence[Unit], frozen: Sequence[str] = ()) -> tuple[Unit, ...]:
    def bare(reference: str) -> str:
        return reference.rpartition(".py::")[2].replace("::", ".")

    checked = []
    for unit in units:
        check_writable(run.worktree, unit.file, frozen)
        definition = bare(unit.definition) if paths.is_python(unit.file) else ""
        names = {"definition": definition, "after": bare(unit.after), "remove": tuple(map(bare, unit.remove))}
        checked.append(unit.model_copy(update=names))
    return tuple(checked)


def checked_test_changes(run: Run, changes: Sequence[TestChange], new: Sequence[str] = ()) -> tuple[TestChange, ...]:
    """Each names one test function: on the base, or among the `new` ones."""
    known = {*map(function_of, run.gate.suite.base.cases), *new}
    checked = []
    for change in changes:
        name = function_of(change.id)
        named = [each for each in known if each == name] or [each for each in known if each.endswith(f"::{name}")]
        if len(named) != 1 or not paths.is_test_module(file_of(named[0])):
            near = sorted(each for each in known if matches(each, [file_of(name)]))[:30]
            raise Rejected(
                f"{change.id} is not one existing test function" + (f". That file has: {', '.join(near)}" * bool(near))
            )
        run.worktree.check_unprotected(file_of(named[0]))
        if file_of(named[0]) in run.given_tests:
            raise Rejected(f"the user wrote {named[0]} to define the work, so it cannot change")
        checked.append(change.model_copy(update={"id": named[0]}))
    return tuple(checked)


def _ask(run: Run, context: tuple[str, ...], design: Design | None, has_tests: bool) -> tuple[Design, Plan]:
    def accept(reply: Plan) -> tuple[Design, Plan]:
        rubric = design
        if isinstance(reply, _PlanAndRubric):
            rubric = design_stage.checked(Design(title=reply.title, approach="", criteria=reply.criteria))
        assert rubric is not None
        new = any(criterion.kind == "new" for criterion in rubric.criteria)
        if not reply.units and (new or not reply.test_file):
            raise Rejected("it has no units")
        units = checked_units(run, reply.units, run.given_tests)
        test_file = reply.test_file or (default_test_file(run, [unit.file for unit in units]) if new else "")
        if test_file:
            run.worktree.read(test_file)
            run.worktree.check_unprotected(test_file)
            if not paths.is_test_module(test_file):
                raise Rejected(f"test_file {test_file} is not the name of a test module")
            if not test_file.startswith(run.project.folder):
                raise Rejected(f"test_file must be in {run.project.folder}, where the project's tests run")
            _check_tracked(run.worktree, test_file)
        changes = checked_test_changes(run, reply.test_changes)
        if reply.dependencies:
            dependencies.vetted(run, reply.dependencies)
        return rubric, Plan(units=units, test_file=test_file, test_changes=changes, dependencies=reply.dependencies)

    prompt = run.prompt("plan", context, design=design, has_tests=has_tests, folder=run.project.folder)
    return run.models.record("plan", Role.PLAN, prompt, Plan if design else _PlanAndRubric, accept)


def default_test_file(run: Run, files: Sequence[str]) -> str:
    """The existing module of tests for the first file that has one, or a new one beside the other tests."""
    modules = [
        PurePosixPath(path)
        for path in run.repo.files()
        if paths.is_test_module(path) and path.startswith(run.project.folder)
    ]
    stems = [PurePosixPath(file).stem.strip("_") for file in files if paths.is_python(file)]
    if twin := next((module for stem in stems for module in modules if module.stem == f"test_{stem}"), None):
        return str(twin)
    folder = min(
        (module.parent for module in modules),
        key=lambda each: len(each.parts),
        default=PurePosixPath(run.project.folder, "tests"),
    )
    return str(folder / f"test_{(stems[0] if stems else slug(run.feature)).replace('-', '_')}.py")
