"""How any run that asks models is carried out: under one router, with a log, and to an ending whatever happens."""

import json
import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from loopdev import leaks, posix, progress
from loopdev.engine import ending
from loopdev.ledger.documents import TopModel
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder
from loopdev.progress import Status
from loopdev.router import history, prices
from loopdev.router.backends.interface import Backend
from loopdev.router.consult import Asker
from loopdev.router.outages import Outages
from loopdev.router.router import Router
from loopdev.router.routing import Routes, Routing
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings
from loopdev.workspace import disk_space, process

log = logging.getLogger(__name__)

ON_FINISH_TIMEOUT = 600


def router_of(
    folder: RunFolder, settings: Settings, routing: Routing, backends: Mapping[str, Backend], *written: Path
) -> Router:
    """It pays for nothing once the run's folder, or another that is `written`, has no room."""
    return Router(
        folder.ledger, routing, backends, Outages(settings.wait), partial(disk_space.check, folder.path, *written)
    )


def carry_out(
    folder: RunFolder,
    models: Asker,
    settings: Settings,
    work: Callable[[], Ended],
    stopped: Callable[[Outcome, str], Ended],
    *,
    learn: bool = True,
) -> None:
    """`work` starts from the top, and what the ledger has is not done again, so this also resumes a run.

    If it raises, money may have been spent, and `stopped` gives the run its ending.
    """
    ledger = folder.ledger
    with ending.logged(folder):
        try:
            ledger.step("routing", lambda: dict(models.router.routing.routes), Routes)
            ledger.step("top", prices.top_model, TopModel)
            progress.tell(f"Run {ledger.started.run}.", Status(spent=ledger.spent, cap=ledger.budget))
            ended = work()
        except (KeyboardInterrupt, Exception) as error:
            ended = stopped(*ending.meaning(error, models, folder))
        ledger.append(ended)
        if learn:
            history.learn_from(ledger)
        if settings.on_finish:
            _hand_on(folder, settings.on_finish)


def _hand_on(folder: RunFolder, command: str) -> None:
    """The user's own command, with their rights. Nothing that it does changes how the run ended."""
    folder.render()
    result = json.dumps(folder.summary().to_json(str(folder.path))).encode()
    done = process.run(posix.shell(command), Path.cwd(), timeout=ON_FINISH_TIMEOUT, stdin=result + b"\n")
    if done.code != 0:
        log.warning("The command of --on-finish failed: %s", leaks.redact(done.tail))
    elif done.stdout or done.stderr:
        log.info("%s", leaks.redact(done.tail))
