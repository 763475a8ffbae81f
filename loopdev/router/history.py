"""The router's history: what each run's ledger shows of its models, kept where runs in any repository find it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import AwareDatetime

from loopdev import atomic
from loopdev.ledger.documents import Record
from loopdev.ledger.events import Ending, Reserved
from loopdev.ledger.ledger import Ledger
from loopdev.router.evidence import Episode, Turn
from loopdev.router.models import Role
from loopdev.router.routing import Routes

log = logging.getLogger(__name__)

SOLVED, REJECTED = "solved/", "rejected/"  # the ledger's steps that say how the coder's work, and a reply, turned out
HALF_LIFE_DAYS = 60
HALF_LIFE_TASKS = 100
MAX_RUNS = 500  # read; an older one has next to no weight left
MAX_BYTES = 1_000_000


class Entry(Record):
    """One file: a run, or a calibration."""

    format: Literal[1] = 1
    at: AwareDatetime
    episodes: tuple[Episode, ...]


@dataclass(frozen=True)
class History:
    entries: tuple[Entry, ...] = ()  # newest first

    @classmethod
    def read(cls) -> "History":
        """A file that cannot be used costs only its evidence."""
        entries = []
        for path in sorted(folder().glob("*.json"), reverse=True)[:MAX_RUNS]:
            try:
                if path.stat().st_size > MAX_BYTES:
                    raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
                entries.append(Entry.model_validate_json(path.read_bytes()))
            except (OSError, ValueError) as error:
                cause = " ".join(line.strip() for line in str(error).splitlines()[:3])
                log.warning("The router leaves %s out of its history: %s", path, cause)
        return cls(tuple(sorted(entries, key=lambda entry: entry.at, reverse=True)))

    def of(self, role: Role) -> tuple[list[Episode], list[float]]:
        """With the weight of each, which halves with age and with the tasks that came after it."""
        now, episodes, weights = datetime.now(UTC), list[Episode](), list[float]()
        for entry in self.entries:
            days = max(0, (now - entry.at).days)
            own = [episode for episode in entry.episodes if episode.role == role]
            weights += [0.5 ** (days / HALF_LIFE_DAYS + len(episodes) / HALF_LIFE_TASKS)] * len(own)
            episodes += own
        return episodes, weights


def folder() -> Path:
    return platformdirs.user_data_path("loopdev") / "history"


def keep(name: str, episodes: Sequence[Episode]) -> None:
    """In place of what `name` had, so a resumed run counts once. Raises OSError."""
    entry = Entry(at=datetime.now(UTC), episodes=tuple(episodes))
    atomic.write(folder() / f"{Path(name).name}.json", f"{entry.model_dump_json()}\n".encode())


def learn_from(ledger: Ledger) -> None:
    with suppress(OSError):  # a history that cannot be written never fails a run
        if found := list(episodes_of(ledger)):
            keep(ledger.started.run, found)


def episodes_of(ledger: Ledger) -> Iterator[Episode]:
    """An outage says nothing of what a model can do, so only answered requests count."""
    answered = [
        ledger.reserved[key]
        for key, each in ledger.settled.items()
        if each.ending.answered and each.ending is not Ending.LEAKED
    ]
    route = (ledger.recorded("routing", Routes) or {}).get(Role.CODE)
    for key, solved in ledger.all_recorded(SOLVED, bool).items():
        attempt = key.removeprefix(SOLVED)
        prefix = f"{attempt}/", f"act/{attempt.rpartition('/')[2]}/"  # single replies, and turns
        requests = [each for each in answered if each.role == Role.CODE and each.key.startswith(prefix)]
        if requests and route:
            yield _episode(ledger, requests, solved, [str(model) for model in route.ladder])
    questions: dict[str, list[Reserved]] = {}
    for each in answered:
        if each.role != Role.CODE:
            questions.setdefault(each.key.rpartition("/")[0], []).append(each)
    for requests in questions.values():
        yield _episode(ledger, requests, REJECTED + requests[-1].key.rpartition("#")[0] not in ledger.steps, [])


def _episode(ledger: Ledger, requests: list[Reserved], solved: bool, ladder: list[str]) -> Episode:
    """The credit goes to the highest rung that was needed."""
    asked = sorted(dict.fromkeys(each.model for each in requests), key=lambda m: ladder.index(m) if m in ladder else 0)
    turns = []
    for model in asked:
        own, won = [ledger.settled[each.key] for each in requests if each.model == model], solved and model == asked[-1]
        usd, seconds = float(sum(each.usd for each in own)), round(sum(each.seconds for each in own), 3)
        turns.append(Turn(model=model, accepted=won, right=won, usd=usd, seconds=seconds))
    spared = ladder[ladder.index(asked[-1]) + 1 :] if solved and asked[-1] in ladder else []
    return Episode(role=requests[0].role, turns=tuple(turns), spared=tuple(spared))
