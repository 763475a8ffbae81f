"""What a queue hands to a run that it starts."""

from dataclasses import dataclass, field

from loopdev.ledger.folder import Open
from loopdev.ledger.store import FileStore
from loopdev.router.throttle import Throttle


@dataclass(frozen=True)
class QueueHooks:
    """`foreign`: another machine may have begun the run, so the paths that it recorded mean nothing here."""

    store: Open = FileStore
    throttle: Throttle = field(default_factory=Throttle)
    foreign: bool = False


ALONE = QueueHooks()
