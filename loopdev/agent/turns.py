"""One step, turn by turn. Each turn is one request, which repeats the conversation so far."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from loopdev import leaks
from loopdev.agent import actions, history
from loopdev.agent.actions import ParsedReply
from loopdev.agent.tools import Toolbox, clipped
from loopdev.ledger.steps import BRIEF, TURN, Done, Turn
from loopdev.router import fitting
from loopdev.router.backends.interface import Effort
from loopdev.router.consult import TRIES, Asker
from loopdev.router.prompt import Prompt

log = logging.getLogger(__name__)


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
    as_edit: Callable[[str], Done | None] = lambda text: None  # applies the code in a reply that has no action
    effort: Effort | None = None
    tries: int = TRIES  # for each turn
    stage: str = ""  # in place of its id


@dataclass
class Conversation:
    """Its turns, until a reply does nothing or the limit. `toolbox.tree` is the work so far, whatever is raised."""

    models: Asker
    toolbox: Toolbox
    job: Assignment
    turns: list[Turn] = field(default_factory=list, init=False)

    def __iter__(self) -> Iterator[Turn]:
        ledger, job = self.models.router.ledger, self.job
        # Recorded, so that a resumed run needs neither the model nor the trees that it has left behind.
        room = ledger.step(f"room/{job.key}", self._room, int)
        brief = ledger.step(f"{BRIEF}{job.key}", lambda: leaks.redact(job.brief(room)), str)
        for number in range(1, job.max_turns + 1):
            turn = recorded(self.models, self.toolbox, f"{job.key}/{number}", partial(self._take, brief, room))
            self.turns.append(turn)
            yield turn
            if not turn.done:
                return

    def add_result(self, done: Done) -> None:
        """Something that the model is to hear with the results of its last turn."""
        last = self.turns[-1]
        self.turns[-1] = last.model_copy(update={"done": (*last.done, done)})

    def _room(self) -> int:
        router, rung = self.models.router, self.job.rung or 0
        price = router.routing.prices[router.model(self.job.seat, rung)]
        return min(router.room(self.job.seat, rung), fitting.allowance(router.ledger.budget, price))

    def _take(self, brief: str, room: int) -> Turn:
        job, toolbox, key = self.job, self.toolbox, f"act/{self.job.key}/{len(self.turns) + 1}"
        prompt = self._prompt(brief, room)
        said = self.models.ask(key, job.seat, prompt, self._read, rung=job.rung, tries=job.tries, final=job.assesses)
        limit, done = min(history.MAX_RESULT, max(600, room // 2 // max(1, len(said.actions)))), []
        for action in said.actions:
            log.info("  %s", clipped(" ".join(str(action).split()), 160).replace("\n", " "))
            done.append(toolbox.do(action, limit))
        if not said.actions and (edit := job.as_edit(said.text)):
            done.append(edit)
        return Turn(said=said.text, done=tuple(done), tree=toolbox.tree)

    def _prompt(self, brief: str, room: int) -> Prompt:
        job = self.job
        values = {"job": job, "brief": brief, "permissions": self.toolbox.permissions, "share": room // 2}
        now = history.call_to_act(job.max_turns - 1)
        return replace(
            Prompt.render(__package__, "turn", most=actions.MAX_ACTIONS, now=now, **values),
            turns=history.exchanges(self.turns, job.max_turns, max(room // 3, room - len(brief) - 3000)),
            grows=job.max_turns > 1,
            impartial=job.assesses,
            effort=job.effort,
            stage=f"turn/{job.stage or job.key.partition('/')[2]}",
        )

    def _read(self, text: str) -> ParsedReply:
        if not (said := actions.parse(text)).actions or len(self.turns) + 1 == self.job.max_turns:
            self.job.check(said, self.turns)
        return said


def act(models: Asker, toolbox: Toolbox, job: Assignment) -> list[Turn]:
    return list(Conversation(models, toolbox, job))


def recorded(models: Asker, toolbox: Toolbox, key: str, take: Callable[[], Turn]) -> Turn:
    """A turn, taken once. If git has since collected its tree, its actions are carried out again, at no cost."""
    turn, git = models.router.ledger.step(f"{TURN}{key}", take, Turn), toolbox.worktree.git
    if turn.tree != toolbox.tree and not git.has(turn.tree) and git.has(toolbox.tree):
        turn = take()
    toolbox.tree = turn.tree
    return turn
