"""A dry run: the real stages, as far as they can go with nobody answering."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pydantic import JsonValue

from loopdev import progress
from loopdev.driver import journal, preflight, prepare
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.prepare import Bench, Order
from loopdev.driver.stages import publish
from loopdev.driver.stages.branch import NoBranch
from loopdev.driver.writing import order as writing
from loopdev.driver.writing.launch import job_of
from loopdev.errors import BadInput, OutOfBudget
from loopdev.ledger.events import Ending, Reserved, Started, Usage
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore
from loopdev.reviewers.interface import Frozen
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Backend, Reply, Request
from loopdev.router.models import Role, named_ladders
from loopdev.router.router import Router
from loopdev.router.routing import Routing, choose
from loopdev.settings import Settings
from loopdev.workspace import paths
from loopdev.workspace.git import Git
from loopdev.workspace.repomap import RepoMap

_ASSUMED = "This assumes a Claude login. A real run would stop now, since {}"
_UNWRITTEN = "(the design's reply goes here)"


@dataclass(frozen=True)
class Preview:
    """`requests` are the first ones, each with its prompt and its worst case."""

    budget: Decimal
    routing: Routing
    requests: tuple[Reserved, ...]
    notes: tuple[str, ...]

    @property
    def worst_case(self) -> Decimal:
        """Repairs and iterations can go on until the cap stops them."""
        return self.budget if self.routing.payers else Decimal(0)


class _Enough(Exception):
    """A request that only a model could answer."""


@dataclass
class _Understudy:
    """Has a backend's limits, and answers only where something can stand in for the reply."""

    real: Backend
    replies: dict[str, object]
    may_cache: bool = False

    def check(self, model: str) -> None:
        pass

    def payer(self) -> str:
        return "nobody yet"

    def window(self, model: str) -> int | None:
        return self.real.window(model)

    def send(self, request: Request) -> Reply:
        if (kind := (request.schema or {}).get("title")) not in self.replies:
            raise _Enough
        return Reply(Ending.COMPLETE, json.dumps(self.replies[kind]), Usage())


def preview(order: Order, repository: Git) -> Preview:
    settings, notes = order.settings, []
    feature, start = prepare.resolve(order, repository)
    roles = roles_for(settings.effort, has_tests=bool(start.tests), has_files=bool(start.files))
    try:
        routing, real = preflight.route(roles, order.models, settings, order.budget)
    except BadInput as error:
        routing, real = _assumed(roles, order.models, settings, order.budget)
        notes.append(_ASSUMED.format(error))
    with prepare.opened(feature, start, settings, repository, new_id(), order.here) as bench:
        frozen = prepare.given_tests(bench)
        ledger = Ledger(MemoryStore())
        ledger.append(Started(run="", at="", job="feature", task=feature, budget_usd=order.budget))
        replies = _stand_ins(bench)
        cast = {name: _Understudy(backend, replies, backend.may_cache) for name, backend in real.items()}
        try:
            _rehearse(bench, Router(ledger, routing, cast), frozen)
        except OutOfBudget as error:
            notes.append(f"The budget is too small: {error}.")
        notes.append(str(publish.destination(bench)))
    if len(ledger.reserved) > 1:
        notes.append("Only the first prompt is exact. In later ones, a search or a placeholder stands in for replies.")
    return Preview(order.budget, routing, tuple(ledger.reserved.values()), tuple(notes))


def preview_writing(order: writing.Order) -> Preview:
    notes = []

    def route(flags: Sequence[str], settings: Settings, budget: Decimal) -> tuple[Routing, dict[str, Backend]]:
        try:
            return writing.route(flags, settings, budget)
        except BadInput as error:
            notes.append(_ASSUMED.format(error))
            return _assumed({Role.AUTHOR, Role.EVALUATOR}, flags, settings, budget)

    ready, ledger = writing.prepare(order, order.home, route), Ledger(MemoryStore())
    options: dict[str, JsonValue] = {"writing": ready.setup.model_dump(mode="json")}
    ledger.append(Started(run="", at="", job="write", task=ready.brief, budget_usd=order.budget, options=options))
    scope = {"dimensions": [{"name": each.name, "applies": True} for each in ready.setup.rubric]}
    cast = {name: _Understudy(real, {"_Scope": scope}, real.may_cache) for name, real in ready.backends.items()}
    job = job_of(RunFolder(Path(), ledger), order.home, order.settings, Router(ledger, ready.routing, cast), None)
    try:
        with suppress(_Enough), progress.unseen():
            job.drive()
    except OutOfBudget as error:
        notes.append(f"The budget is too small: {error}.")
    return Preview(order.budget, ready.routing, tuple(ledger.reserved.values()), (*notes, *ready.setup.notes))


def _assumed(
    roles: Collection[Role], flags: Sequence[str], settings: Settings, budget: Decimal
) -> tuple[Routing, dict[str, Backend]]:
    real = backends(settings)
    assumed = {**real, "claude": _Understudy(real["claude"], {})}
    return choose(roles, named_ladders(settings.models, flags), budget, assumed, settings.prices), real


def _stand_ins(bench: Bench) -> dict[str, object]:
    repo = RepoMap(bench.worktree)
    found = list(dict.fromkeys(hit.path for hit in repo.ranked(bench.feature, 20)))[:4]
    files = found or sorted(repo.files(), key=lambda path: not paths.is_python(path))[:4]
    design = {
        "title": _UNWRITTEN,
        "approach": _UNWRITTEN,
        "criteria": [{"id": "C1", "kind": "new", "text": _UNWRITTEN}],
    }
    return {"_Files": {"files": files}, "_Definitions": {"definitions": []}, "Design": design}


def _rehearse(bench: Bench, router: Router, frozen: Frozen) -> None:
    branch = NoBranch(bench.repository, router.ledger, bench.feature, bench.start.base)
    job = FeatureJob(
        RunFolder(Path(), router.ledger), bench.run(router, journal.vault_of(bench.settings)), bench.start.files, branch
    )
    with suppress(_Enough), progress.unseen():
        job.prepare(bench.first_work(job.run, frozen))
        job.attempt(1, None)
