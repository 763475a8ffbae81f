"""One step, turn by turn. No request remembers another, so each is told what has happened."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from loopdev import leaks
from loopdev.agent import actions
from loopdev.agent.actions import ParsedReply
from loopdev.agent.tools import Toolbox, clipped
from loopdev.editing.repomap import section
from loopdev.ledger.steps import BRIEF, TURN, Turn
from loopdev.router import fitting
from loopdev.router.consult import Asker
from loopdev.router.prompt import Prompt

log = logging.getLogger(__name__)

MAX_RESULT = 16_000  # characters of one action's result


@dataclass(frozen=True)
class Assignment:
    """`brief` is given the characters that a prompt has room for, and says what to do. `key` is `iteration/id`."""

    key: str
    seat: str
    persona: str
    brief: Callable[[int], str]
    max_turns: int
    rung: int | None = None
    assesses: bool = False  # it may spend what is held back, and hears no advice
    ending: str = ""  # what its last reply must be like
    check: Callable[[ParsedReply, Sequence[Turn]], object] = lambda said, turns: None  # may reject that reply


def act(models: Asker, toolbox: Toolbox, job: Assignment) -> list[Turn]:
    """Until a reply has no action, or the limit. `toolbox.tree` is the work so far, whatever is raised."""
    ledger = models.router.ledger
    # Recorded, so that a resumed run needs neither the model nor the trees that it has left behind.
    room = ledger.step(f"room/{job.key}", partial(_room, models, job), int)
    brief = ledger.step(f"{BRIEF}{job.key}", lambda: leaks.redact(job.brief(room)), str)
    turns: list[Turn] = []

    def read(text: str) -> ParsedReply:
        if not (said := actions.parse(text)).actions or len(turns) + 1 == job.max_turns:
            job.check(said, turns)
        return said

    def take(number: int) -> Turn:
        values = {
            "job": job,
            "brief": brief,
            "permissions": toolbox.permissions,
            "left": job.max_turns - number,
            "share": room // 2,
        }
        history = _history(turns, max(room // 3, room - len(brief) - 3000))
        prompt = Prompt.render(__package__, "turn", history=history, most=actions.MAX_ACTIONS, **values)
        prompt = replace(prompt, impartial=job.assesses, stage=f"turn/{job.key.partition('/')[2]}")
        said = models.ask(f"act/{job.key}/{number}", job.seat, prompt, read, rung=job.rung, final=job.assesses)
        limit, done = min(MAX_RESULT, max(600, room // 2 // max(1, len(said.actions)))), []
        for action in said.actions:
            log.info("  %s", clipped(" ".join(str(action).split()), 160).replace("\n", " "))
            done.append(toolbox.do(action, limit))
        return Turn(said=said.text, done=tuple(done), tree=toolbox.tree)

    for number in range(1, job.max_turns + 1):
        turns.append(turn := ledger.step(f"{TURN}{job.key}/{number}", partial(take, number), Turn))
        toolbox.tree = turn.tree
        if not turn.done:
            break
    return turns


def _room(models: Asker, job: Assignment) -> int:
    router, rung = models.router, job.rung or 0
    price = router.routing.prices[router.model(job.seat, rung)]
    return min(router.room(job.seat, rung), fitting.allowance(router.ledger.budget, price))


def _history(turns: Sequence[Turn], room: int) -> str:
    """The latest turns whole, and the others by their actions alone."""
    briefly = [clipped(_briefly(number, turn), 700) for number, turn in enumerate(turns, 1)]
    told, spare = list(briefly), room - min(room // 4, sum(map(len, briefly)))
    for index, turn in reversed(list(enumerate(turns))):
        results = (
            section(clipped(done.action, 200).replace("\n", " "), done.result, MAX_RESULT * 2) for done in turn.done
        )
        whole = "\n\n".join((f"## Turn {index + 1}", section("You wrote", clipped(turn.said, room // 6)), *results))
        if (spare := spare - len(whole)) < 0 and index < len(turns) - 1:
            return "\n\n".join((clipped("\n\n".join(told[: index + 1]), room // 4), *told[index + 1 :]))
        told[index] = whole
    return "\n\n".join(told)


def _briefly(number: int, turn: Turn) -> str:
    def fate(result: str, code: int | None) -> str:
        return " (not done)" if result.startswith("Not done:") else "" if code is None else f" (exit {code})"

    did = "; ".join(f"{' '.join(done.action.split())[:120]}{fate(done.result, done.code)}" for done in turn.done)
    return f"## Turn {number} (its results are no longer shown)\n{actions.parse(turn.said).words[:300]}\nYou did: {did}"
