"""Units that delete or move a whole file. The driver carries them out, so they cost no request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from loopdev.agent.write_policy import WritePolicy
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.languages import registry
from loopdev.ledger.documents import Unit
from loopdev.workspace.worktree import Worktree


def check(worktree: Worktree, unit: Unit, frozen: Sequence[str]) -> None:
    """Raise Rejected unless the coder may change both places, and nothing would be overwritten."""
    if unit.delete and unit.move_to:
        raise Rejected(f"{unit.file} cannot be both deleted and moved")
    if unit.run:
        raise Rejected(f"{unit.file} cannot be both generated and deleted or moved")
    if unit.definition or unit.remove:
        raise Rejected(f"only a whole file can be deleted or moved, and the unit {unit.label} names a part of one")
    policy = WritePolicy.of_the_coder(worktree, frozen)
    if unit.delete:
        policy.check_removable(unit.file)
    else:
        policy.check_movable(unit.file, unit.move_to)


def ordered(units: Sequence[Unit]) -> tuple[Unit, ...]:
    """Deletions and moves first, and then the edits, each under its file's new name. Raises Rejected."""
    operations = [unit for unit in units if unit.is_file_operation]
    places = [path for unit in operations for path in (unit.file, unit.move_to) if path]
    for path in places:
        if sum(f"{other}/".startswith(f"{path}/") for other in places) > 1:
            raise Rejected(f"{path} is part of more than one deletion or move")
    new_names, edits = {unit.file: unit.move_to for unit in operations}, []
    for unit in (each for each in units if not each.is_file_operation):
        if not (file := new_names.get(unit.file, unit.file)):
            raise Rejected(f"{unit.file} is deleted by one unit, and edited by another")
        edits.append(unit.model_copy(update={"file": file, "uses": tuple(_renamed(new_names, unit.uses))}))
    return (*operations, *edits)


def following(units: Sequence[Unit], earlier: Sequence[Unit]) -> dict[Unit, tuple[Unit, ...]]:
    """What becomes of each earlier edit whose file `units` move or delete."""
    new_names = {unit.file: unit.move_to for unit in units if unit.is_file_operation}
    return {
        unit: (unit.model_copy(update={"file": new_names[unit.file]}),) if new_names[unit.file] else ()
        for unit in earlier
        if unit.file in new_names and not unit.is_file_operation
    }


def followed_by_the_tests(run: Run, units: Sequence[Unit], work: Work) -> Work:
    """The work with the tests' imports of each moved module rewritten, which no coder may do."""
    if not (moves := [unit for unit in units if unit.move_to and registry.has_outline(unit.file)]):
        return work
    run.worktree.switch(work.tree)
    files, edited = run.repo.files(), dict[str, bytes | None]()
    for path in (each for each in files if registry.is_test_code(each) and each not in run.given_tests):
        language, text = registry.language_of(path), run.repo.text(path)
        for unit in (each for each in moves if language.owns(each.file)):
            text = language.following_move(text, unit.file, unit.move_to, files)
        if text != run.repo.text(path):
            with suppress(Rejected):  # its tests will then fail, and say why
                run.worktree.check_unprotected(path)
                edited[path] = run.tidied(path, before := run.worktree.read(path), before.with_text(text))
    tree = run.worktree.write(edited) if edited else work.tree
    work = replace(work, frozen=replace(work.frozen, tree=tree))
    return run.commit(work, tree, "Point the tests at the modules' new names")


def applied(worktree: Worktree, tree: str, unit: Unit) -> str:
    worktree.switch(tree)
    return worktree.move(unit.file, unit.move_to) if unit.move_to else worktree.write({unit.file: None})


def _renamed(new_names: dict[str, str], references: Sequence[str]) -> list[str]:
    parts = (reference.partition("::") for reference in references)
    return [(new_names.get(file) or file) + separator + name for file, separator, name in parts]
