"""What must be true before anything is spent, and what the user is told before it is."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from loopdev import leaks
from loopdev.currency import dollars
from loopdev.errors import BadInput
from loopdev.languages import registry
from loopdev.router import learned, prices
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Backend, SlowToLoad
from loopdev.router.history import History
from loopdev.router.models import Role, named_ladders, seated
from loopdev.router.routing import Routing, choose, local_models, priced
from loopdev.settings import Settings

log = logging.getLogger(__name__)

MAX_FEATURE = 20_000  # characters

Routed = tuple[Routing, dict[str, Backend]]
Choose = Callable[[Collection[str], Sequence[str], Settings, Decimal], Routed]


def route(seats: Collection[str], flags: Sequence[str], settings: Settings, budget: Decimal) -> Routed:
    available, named = backends(settings), seated(seats, named_ladders(settings.models, flags))
    routing, history = choose(seats, named, budget, available, settings), History.read()
    installed = local_models(available)[0] if history.entries and Role.CODE in routing.routes.keys() - named else []
    routes = learned.routes(routing, history, named, installed, float(settings.hourly_usd))
    return replace(priced(routes, None, settings), payers=routing.payers), available


@contextmanager
def loading(routed: Routed) -> Iterator[None]:
    """Loads the run's backends while the block waits for the base's tests. A failure is left to the first request."""
    routing, available = routed
    used = {model.backend for route in routing.routes.values() for model in route.ladder}
    slow = [backend for name, backend in available.items() if name in used and isinstance(backend, SlowToLoad)]
    with ThreadPoolExecutor(1) as pool:
        for backend in slow:
            pool.submit(backend.load)
        yield


def announce(routing: Routing, budget: Decimal) -> None:
    for line in routing_lines(routing, budget):
        log.log(logging.WARNING if " is paid for by " in line or line == routing.covers else logging.INFO, "%s", line)


def routing_lines(routing: Routing, budget: Decimal) -> Iterator[str]:
    ladders = {role: " > ".join(map(str, route.ladder)) for role, route in routing.routes.items()}
    width = min(26, max(map(len, ladders.values()), default=0))
    yield f"Routing, for a cap of {dollars(budget)}:"
    for role, route in routing.routes.items():
        why, *evidence = route.why.split(learned.BETWEEN)
        yield f"  {role:<{max(7, *map(len, ladders))}} {ladders[role]:<{width}}  ({why})"
        yield from (f"{'':12}{line}" for line in evidence)
    yield from (f"{account} is paid for by {payer}." for account, payer in routing.payers.items())
    if routing.payers and routing.covers:
        yield routing.covers
    elif routing.payers:
        typical = dollars(round(routing.expected, 2))
        yield f"A typical run that needs all these models costs {typical}, at the prices of {prices.AS_OF}."


def worded(words: str, what: str = "feature", example: str = 'loopdev --budget 2.00 "feature"') -> str:
    if not 0 < len(redacted := leaks.redact(words[: MAX_FEATURE + 1])) <= MAX_FEATURE:
        raise BadInput(f"describe the {what} in up to {MAX_FEATURE:,} characters: {example}")
    return redacted


def check_note(note: str) -> None:
    if len(note) > MAX_FEATURE:
        raise BadInput(f"--note can have up to {MAX_FEATURE:,} characters.")


def in_repository(root: Path, given: Sequence[Path], flag: str) -> tuple[str, ...]:
    """Paths as the user typed them, made relative to the repository's root."""
    found = []
    for path in given:
        absolute = Path(os.path.realpath(path))
        if not absolute.is_relative_to(root):
            raise BadInput(f"{flag}: {path} is outside the repository at {root}.")
        found.append(absolute.relative_to(root).as_posix())
    return tuple(dict.fromkeys(found))


def test_files(root: Path, given: Sequence[Path]) -> tuple[str, ...]:
    """`--tests`, with each folder replaced by the test modules in it."""
    found: list[str] = []
    for name in in_repository(root, given, "--tests"):
        modules = (str(file.relative_to(root)) for file in sorted((root / name).rglob("*")))
        found += filter(registry.is_test_module, modules) if (root / name).is_dir() else [name]
    if given and not found:
        raise BadInput(f"--tests: there is no test file in {given[0]}.")
    return tuple(dict.fromkeys(found))
