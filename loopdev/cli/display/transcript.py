"""loopdev show --step"""

from textwrap import indent
from typing import Any

from loopdev.cli.display.output import say
from loopdev.errors import BadInput, unknown
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.steps import BRIEF, TURN, Turn


def of(ledger: Ledger, step: str) -> list[dict[str, Any]]:
    """An entry for each time that the step was taken."""
    takes: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for key, turn in ledger.all_recorded(TURN, Turn).items():
        _, iteration, name, _ = key.split("/")
        takes.setdefault((iteration, name), []).append(turn.model_dump(exclude={"tree"}))
    if step not in (names := {name for _, name in takes}):
        raise BadInput(unknown("step", step, names) if names else "no step of that run took a turn.")
    return [
        {"iteration": int(iteration), "brief": ledger.recorded(f"{BRIEF}{iteration}/{name}", str), "turns": turns}
        for (iteration, name), turns in takes.items()
        if name == step
    ]


def show(takes: list[dict[str, Any]]) -> None:
    for take in takes:
        say(f"==== iteration {take['iteration']} ====" + (f"\n{take['brief']}" if take["brief"] else ""))
        for number, turn in enumerate(take["turns"], 1):
            say(f"\n---- turn {number} ----\n{turn['said']}".rstrip())
            for done in turn["done"]:
                say(f"\n> {done['action']}\n{indent(done['result'], '  ')}")
        say()
