"""Plan: small ordered units for the coder, and which existing tests must change."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from loopdev import progress
from loopdev.agent.write_policy import WritePolicy
from loopdev.editing import reply
from loopdev.engine.branch import slug
from loopdev.errors import NotVerified, Rejected
from loopdev.jobs.feature.context import Run
from loopdev.jobs.feature.stages import dependencies, file_operations
from loopdev.jobs.feature.stages import design as design_stage
from loopdev.languages import registry
from loopdev.languages.test_ids import file_of, function_of, matches, name_of
from loopdev.ledger.documents import Criterion, Design, Plan, Record, SelfReview, TestChange, Unit, Words
from loopdev.router.consult import parse_record
from loopdev.router.models import Role
from loopdev.workspace import paths
from loopdev.workspace.worktree import Worktree

USAGE = "USAGE.md"


class _PlanAndRubric(Plan):
    """Where no design stage ran."""

    title: Words
    criteria: Annotated[tuple[Criterion, ...], Field(min_length=1, max_length=20)]


class _Replanned(Record):
    ruling: Words
    units: Annotated[tuple[Unit, ...], Field(max_length=5)]


@dataclass(frozen=True)
class Planned:
    """`tests` is the part of the planner's reply that holds the first tests, where it wrote them."""

    design: Design
    plan: Plan
    tests: str = ""


def of_files(run: Run, design: Design | None, files: Sequence[str]) -> Planned:
    """The user's --files, in place of a plan. No test can show what a document or a setting should say."""
    has_code = run.given_tests or any(paths.is_code(file) or registry.has_outline(file) for file in files)
    whole = Criterion(id="C1", kind="new" if has_code else "untestable", text=run.feature)
    design = design or Design(title=design_stage.title(run.ledger.started.task), approach="", criteria=(whole,))
    units = tuple(Unit(file=file, behaviour=run.feature, given=True) for file in files)
    is_tested = has_code or any(criterion.kind == "new" for criterion in design.criteria)
    return Planned(design, Plan(units=units, test_file=default_test_file(run, files) if is_tested else ""))


@dataclass(frozen=True)
class Planner:
    """`role` plans. With a `test_module` to show, it writes the first tests in the same request."""

    run: Run
    role: Role
    has_red_tests: bool
    test_module: str = ""

    def plan(self, context: tuple[str, ...], design: Design | None, again: str = "") -> Planned:
        run, language = self.run, registry.language_of(self.test_module)
        progress.stage("Plan and tests" if self.test_module else "Plan")
        notes = run.journal.recall("plan", f"{run.feature} {design.approach if design else ''}")
        shape = Plan if design else _PlanAndRubric

        def read(text: str) -> Planned:
            words, tests = _apart(text, language.fences)
            planned = self._accepted(parse_record(words, shape), design)
            return replace(planned, tests=tests) if self.test_module else planned

        prompt = run.prompt(
            "plan",
            (notes, *context),
            run.effort,
            design=design,
            has_tests=bool(run.given_tests),
            has_red_tests=self.has_red_tests,
            framework=self.test_module and test_framework(run, self.test_module),
            language=language,
            adds_dependencies=run.project.toolchain.adds_dependencies,
            folder=run.project.folder,
            scope=run.worktree.scope,
            usage=needs_usage(run),
            can_run=can_run(run),
        )
        schema = None if self.test_module else shape.model_json_schema()
        return run.models.ask(f"plan{again}", self.role, replace(prompt, schema=schema), read)

    def _accepted(self, answer: Plan, design: Design | None) -> Planned:
        if isinstance(answer, _PlanAndRubric):
            design = design_stage.checked(Design(title=answer.title, approach="", criteria=answer.criteria))
        assert design is not None
        made = checked(self.run, design, answer)
        if made.dependencies:
            dependencies.vetted(self.run, made.dependencies)
        return Planned(design, made)


def _apart(text: str, fences: Sequence[str]) -> tuple[str, str]:
    """A reply without its blocks of code, and those blocks with the lines that name each criterion's tests."""
    code = [text[each.span.start : each.span.stop] for each in reply.blocks(text) if each.language in fences]
    for block in code:
        text = text.replace(block, "\n")
    return text, "\n".join((*re.findall(r"(?m)^[-*` ]*\w[^:\n{\"]{0,30}:.*$", text), *code))


def test_framework(run: Run, test_file: str) -> tuple[str, str]:
    return run.project.toolchain.serving(test_file).test_framework(
        lambda word: [hit[0] for hit in run.repo.grep(word, word=True)]
    )


def can_run(run: Run) -> bool:
    """Whether a plan may have commands."""
    return bool(run.project.sandbox.kind)


def checked(run: Run, design: Design, plan: Plan) -> Plan:
    """A model's or a person's, completed. Raises Rejected."""
    new = any(criterion.kind == "new" for criterion in design.criteria)
    if not plan.units and (new or not plan.test_file):
        raise Rejected("it has no units")
    units = checked_units(run, plan.units, run.given_tests)
    check_installed(run, [unit.file for unit in units])
    test_file = plan.test_file or (default_test_file(run, [unit.move_to or unit.file for unit in units]) if new else "")
    if test_file:
        WritePolicy(run.worktree, new_tests=True).check_editable(test_file)
        if not registry.may_hold_tests(test_file):
            raise Rejected(f"test_file {test_file} is not the name of a test module")
        if not test_file.startswith(run.project.folder):
            raise Rejected(f"test_file must be in {run.project.folder}, where the project's tests run")
        if test_file not in (files := run.repo.files()):
            run.project.toolchain.serving(test_file).check_new_test_file(test_file, files)
    if needs_usage(run) and 0 < len(units) < 30 and all(unit.file != USAGE for unit in units):
        what = "Tell a newcomer how to use this change: what to type at the top of the repository, and what it prints."
        units = (*units, Unit(file=USAGE, behaviour=what, uses=tuple(unit.label for unit in units)))
    changes = checked_test_changes(run, plan.test_changes, units)
    return Plan(units=units, test_file=test_file, test_changes=changes, dependencies=plan.dependencies)


def needs_usage(run: Run) -> bool:
    """Whether a trial user will follow a USAGE.md that the run may write."""
    return Role.TRIAL in run.models.router.routing.routes and is_writable(run.worktree, USAGE)


def pushed_back(
    run: Run, design: Design, key: str, unit: Unit, others: Sequence[Unit], why: str, frozen: Sequence[str]
) -> tuple[Unit, ...]:
    """What is to be written instead of a unit that the coder has refused."""
    progress.stage(f"Plan: the coder pushes back on {unit.label}")

    def accept(answer: _Replanned) -> _Replanned:
        if any(each.is_file_operation for each in answer.units):
            raise Rejected("no file can be deleted or moved here, since the other units rely on the files' names")
        return answer.model_copy(update={"units": checked_units(run, answer.units, frozen)})

    shown = (run.repo.definition(name) or "" for name in (unit.label, *unit.uses))
    context = (*shown, run.repo.overview(unit.file), *(run.repo.overview(file) for file in frozen))
    prompt = run.prompt("replan", context, design=design, unit=unit, others=others, why=why, edits_only=True)
    answer = run.models.record(f"replan/{key}", Role.PLAN, prompt, _Replanned, accept)
    worry = f"It pushed back on {unit.label}: {why} The planner: {answer.ruling}"
    run.models.note(f"pushed-back/{key}", SelfReview(role=Role.CODE, worries=worry))
    return answer.units


def check_writable(worktree: Worktree, path: str, frozen: Sequence[str] = ()) -> None:
    """Raise Rejected unless the coder may write `path`."""
    WritePolicy.of_the_coder(worktree, frozen).check_editable(path)


def is_writable(worktree: Worktree, path: str, frozen: Sequence[str] = ()) -> bool:
    with suppress(Rejected):
        check_writable(worktree, path, frozen)
        return True
    return False


def checked_units(run: Run, units: Sequence[Unit], frozen: Sequence[str] = ()) -> tuple[Unit, ...]:
    def bare(reference: str) -> str:
        return (
            name_of(reference)
            if registry.has_outline(file_of(reference)) and "::" in reference
            else reference.replace("::", ".")
        )

    checked = []
    for unit in units:
        if unit.is_file_operation:
            file_operations.check(run.worktree, unit, frozen)
        elif unit.run:
            _check_command(run, unit, frozen)
        else:
            check_writable(run.worktree, unit.file, frozen)
        definition = bare(unit.definition) if registry.has_outline(unit.file) and not unit.run else ""
        names = {"definition": definition, "after": bare(unit.after), "remove": tuple(map(bare, unit.remove))}
        checked.append(unit.model_copy(update={**names, "given": False}))
    return file_operations.ordered(checked)


def check_installed(run: Run, files: Sequence[str]) -> None:
    """No code is paid for in a project whose tests cannot run."""
    for file in files if not run.settings.test_command else ():
        if (toolchain := run.project.toolchain.serving(file)).obstacle and toolchain.owns(file):
            raise NotVerified(f"{file} cannot be tested: {toolchain.obstacle}. Type: {toolchain.install_command}")


def _check_command(run: Run, unit: Unit, frozen: Sequence[str]) -> None:
    if not can_run(run):
        raise Rejected(f"the command for {unit.file} cannot be run, since there is no sandbox")
    paths.inside(run.worktree.root, unit.file)
    WritePolicy.of_the_coder(run.worktree, frozen, generated=unit.file).check_place(unit.file)


def checked_test_changes(
    run: Run, changes: Sequence[TestChange], units: Sequence[Unit], new: Sequence[str] = ()
) -> tuple[TestChange, ...]:
    """Each names one test function, on the base or among the `new` ones, or else a helper of the tests."""
    known = {*map(function_of, run.gate.suite.base.cases), *new}
    checked = []
    for change in changes:
        if change.snapshot and not any(unit.run and registry.is_test_code(unit.file) for unit in units):
            raise Rejected(f"no unit has a command that writes the snapshot of {change.id}")
        file, separator, rest = function_of(change.id).rpartition("::")
        name = f"{file}{separator}{rest.replace('.', '::')}"  # a prompt shows a method as Class.name
        named = (
            [each for each in known if each in (name, function_of(change.id))]
            or [each for each in known if each.replace("::", ".") == name.replace("::", ".")]
            or [each for each in known if each.endswith(f"::{name}")]
            or [each for each in [name] if not change.snapshot and is_helper(run, each)]
        )
        if len(named) != 1:
            near = sorted(each for each in known if matches(each, [file_of(name)]))[:30]
            raise Rejected(
                f"{change.id} is not one existing test function, or a helper of the tests"
                + (f". That file has: {', '.join(near)}" if near else "")
            )
        if is_doctest(run, named[0]) and all(unit.file != file_of(named[0]) for unit in units):
            raise Rejected(f"{named[0]} is an example in {file_of(named[0])}, so a unit for that file must change it")
        run.worktree.check_unprotected(file_of(named[0]))
        if file_of(named[0]) in run.given_tests:
            raise Rejected(f"the user wrote {named[0]} to define the work, so it cannot change")
        checked.append(change.model_copy(update={"id": named[0]}))
    return tuple(checked)


def is_doctest(run: Run, test_id: str) -> bool:
    """It is in a document or a docstring, which the coder writes."""
    return not registry.may_hold_tests(file_of(test_id)) and not is_helper(run, test_id)


def is_helper(run: Run, reference: str) -> bool:
    """A fixture, function or constant in a file of test code, that is no test itself."""
    file = file_of(reference)
    if not (registry.is_test_code(file) and registry.has_outline(file)):
        return False
    language, text = registry.language_of(file), run.repo.text(file)
    is_defined = any(each.name == name_of(reference) and each.kind != "class" for each in language.definitions(text))
    is_test = reference in language.test_functions(file, text) or reference in run.gate.suite.base.cases
    return is_defined and not is_test


def default_test_file(run: Run, files: Sequence[str]) -> str:
    """The existing module of tests for the first file that has one, or a new one beside the other tests."""
    first = next((file for file in files if registry.has_outline(file)), "")
    toolchain = run.project.toolchain.serving(first)
    if own := toolchain.test_file_for(first, run.repo.files()):
        return own
    modules = [
        PurePosixPath(path)
        for path in run.repo.files()
        if registry.is_test_module(path) and path.startswith(toolchain.folder) and toolchain.owns(path)
    ]
    test_file = toolchain.test_file
    stems = [PurePosixPath(file).stem.strip("_") for file in files if registry.has_outline(file)]
    twin = next((module for stem in stems for module in modules if module.name == test_file(stem)), None)
    if twin and paths.is_within(str(twin), run.worktree.scope):
        return str(twin)
    folder = min(
        (module.parent for module in modules),
        key=lambda each: len(each.parts),
        default=PurePosixPath(toolchain.folder, "tests"),
    )
    name = stems[0] if stems and not twin else slug(run.ledger.started.task)
    return str(folder / test_file(name))
