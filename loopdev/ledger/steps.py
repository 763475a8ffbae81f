"""What a model that acts, or a loop's command, did."""

from typing import Literal

from loopdev.ledger.documents import Record

# Keys go on as `iteration/id`, and a turn's with its number.
BRIEF, TURN = "brief/", "turn/"
_REFUSED = "Not done:"


class Done(Record):
    """One action. `code` is the exit code of a command that has one."""

    action: str
    result: str
    code: int | None = None

    @classmethod
    def refused(cls, action: str, why: object) -> "Done":
        return cls(action=action, result=f"{_REFUSED} {why}.")

    @property
    def is_refused(self) -> bool:
        return self.result.startswith(_REFUSED)


class Turn(Record):
    """A reply, what came of its actions, and the tree that they left."""

    said: str
    done: tuple[Done, ...] = ()
    tree: str


class Taken(Record):
    """One step of one iteration. With a `failure`, it ended the iteration."""

    id: str
    kind: Literal["step", "gate", "run", "check"]
    output: str
    failure: str = ""
