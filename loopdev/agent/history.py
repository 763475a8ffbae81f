"""What a conversation is told of its earlier turns. It only grows, so that a model's cache serves it."""

from collections.abc import Sequence

from loopdev.agent import actions
from loopdev.agent.tools import clipped
from loopdev.editing.repomap import section
from loopdev.ledger.steps import Done, Turn
from loopdev.router.backends.interface import Exchange
from loopdev.wording import counted

MAX_RESULT = 16_000  # characters of one action's result


def exchanges(turns: Sequence[Turn], max_turns: int, room: int) -> tuple[Exchange, ...]:
    """In about `room` characters. When that is full, many old results go at once, so the cache is seldom spoiled."""
    whole = [_whole(turn, max_turns - number - 1, room) for number, turn in enumerate(turns, 1)]
    sizes, first = [len(str(each)) for each in whole], 0
    for end in range(1, len(turns) + 1):
        if sum(sizes[first:end]) > (room * 3 // 4 if first else room):
            first = next(start for start in range(first, end) if start == end - 1 or sum(sizes[start:end]) <= room // 3)
    if not first:
        return tuple(whole)
    done = "\n".join(clipped(_briefly(number, turn), 700) for number, turn in enumerate(turns[:first], 1))
    return Exchange(f"({counted(first, 'turn')}, no longer shown)", clipped(done, room // 4)), *whole[first:]


def call_to_act(left: int) -> str:
    if left <= 0:
        return "No turn is left. Write your last reply, with no action."
    return f"Write your next actions, or your last reply. You have {counted(left, 'more turn')} after this one."


def _whole(turn: Turn, left: int, room: int) -> Exchange:
    results = (section(clipped(done.action, 200).replace("\n", " "), done.result, MAX_RESULT * 2) for done in turn.done)
    return Exchange(clipped(turn.said, room // 4), "\n\n".join((*results, call_to_act(left))))


def _briefly(number: int, turn: Turn) -> str:
    did = "; ".join(f"{' '.join(done.action.split())[:120]}{_fate(done)}" for done in turn.done)
    return f"Turn {number}: {actions.parse(turn.said).words[:300]}\nYou did: {did}"


def _fate(done: Done) -> str:
    if done.is_refused:
        return " (not done)"
    return "" if done.code is None else f" (exit {done.code})"
