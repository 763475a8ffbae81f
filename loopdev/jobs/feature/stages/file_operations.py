"""Units that delete or move a whole file. The driver carries them out, so they cost no request."""

from collections.abc import Sequence

from loopdev.agent.write_policy import WritePolicy
from loopdev.errors import Rejected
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


def applied(worktree: Worktree, tree: str, unit: Unit) -> str:
    worktree.switch(tree)
    return worktree.move(unit.file, unit.move_to) if unit.move_to else worktree.write({unit.file: None})


def _renamed(new_names: dict[str, str], references: Sequence[str]) -> list[str]:
    parts = (reference.partition("::") for reference in references)
    return [(new_names.get(file) or file) + separator + name for file, separator, name in parts]
