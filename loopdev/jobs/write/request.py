"""Everything that an authoring run needs before its first request. Nothing here is paid for, or left behind."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path

from loopdev import leaks, progress
from loopdev.engine import preflight
from loopdev.errors import BadInput
from loopdev.jobs.feature.request import worded
from loopdev.jobs.reports.files import load_rubric
from loopdev.ledger.draft import Draft, Setup
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore
from loopdev.prose import drafts, sections, sources, tex
from loopdev.router.backends.interface import Backend
from loopdev.router.models import Role, named_ladders
from loopdev.router.router import Router
from loopdev.router.routing import Routing
from loopdev.scorer.rubric import on_scale
from loopdev.settings import Settings
from loopdev.workspace import known_secrets

MAX_SECTION = 9000  # bytes: a reply can hold twice that, with room to think


@dataclass(frozen=True)
class Order:
    """An authoring run, as it was asked for. `home` is the folder that keeps its run."""

    draft: Path
    brief: str
    budget: Decimal
    settings: Settings
    home: Path
    sources: tuple[Path, ...] = ()
    rubric: str | None = None
    in_place: bool = False
    models: tuple[str, ...] = ()
    run_dir: Path | None = None


@dataclass(frozen=True)
class Prepared:
    brief: str
    setup: Setup
    routing: Routing
    backends: dict[str, Backend]


def route(
    flags: Sequence[str], settings: Settings, budget: Decimal, choose: preflight.Choose = preflight.route
) -> tuple[Routing, dict[str, Backend]]:
    """The writer only keeps the journal, so a run can do without one that the user did not name."""
    needed = {Role.AUTHOR, Role.EVALUATOR}
    try:
        return choose(needed | ({Role.WRITER} if settings.memory else set()), flags, settings, budget)
    except BadInput:
        if Role.WRITER in named_ladders(settings.models, flags):
            raise
        return choose(needed, flags, settings, budget)


def prepare(order: Order, run_dir: Path, choose: preflight.Choose = preflight.route) -> Prepared:
    """Raises BadInput. The files come first, so that their faults are named even where no model is reachable."""
    known_secrets.guard()
    drafts.kind_of(order.draft)
    brief = worded(order.brief.strip(), "brief", 'loopdev write DRAFT "brief" --budget 2.00')
    on_scale(order.settings.score)
    rubric, new = load_rubric(order.rubric), not os.path.lexists(order.draft)
    given = [path for path in sources.listed(order.sources) if path.resolve() != order.draft.resolve()]
    bibs = [path for path in given if path.suffix.lower() == ".bib"]
    opened = drafts.new(order.draft, bibs) if new else drafts.read(order.draft)
    known = sources.read([path for path in opened.bibliographies if path.is_file()], given)
    if order.in_place and not new and not os.access(order.draft, os.W_OK):
        raise BadInput(f"--in-place: {order.draft} is read-only.")
    routing, backends = route(order.models, order.settings, order.budget, choose)
    router = Router(Ledger(MemoryStore()), routing, backends)
    size, part = min(MAX_SECTION, router.room(Role.AUTHOR, 0) // 5), router.room(Role.EVALUATOR, 0) * 2 // 5
    draft = opened.draft if new else sections.cut(opened.draft, min(size, part))
    if not draft.sections:
        raise BadInput(f"{order.draft} cannot be cut into sections of {size:,} bytes. Break it into paragraphs.")
    not_compiled = _not_compiled(opened.folder, draft.revised(1, "Text.") if new else draft, order.settings)
    setup = Setup(
        folder=os.path.relpath(opened.folder, run_dir.resolve()),
        draft=draft,
        new=new,
        in_place=order.in_place,
        sources=known,
        rubric=rubric,
        section_bytes=min(size, part),
        part_bytes=part,
        not_compiled=not_compiled,
        model_flags=order.models,
        notes=tuple(map(leaks.redact, _notes(order, opened, draft, not_compiled))),
    )
    return Prepared(brief, setup, routing, backends)


def _not_compiled(folder: Path, draft: Draft, settings: Settings) -> str:
    if draft.kind != "latex":
        return "it is not LaTeX"
    if not tex.program():
        return "neither latexmk nor tectonic is installed"
    progress.tell(f"Compiling {draft.main} as it is", progress.Status())
    problem = tex.problem(folder, draft, settings)
    return problem and f"the original does not compile here: {problem}"


def _notes(order: Order, opened: drafts.Opened, draft: Draft, not_compiled: str) -> Iterator[str]:
    if not os.path.lexists(order.draft):
        near = get_close_matches(order.draft.name, [each.name for each in opened.folder.iterdir()], 1, 0.85)
        yield f"There was no {order.draft}, so it is written from the brief." + "".join(
            f" There is a {n}." for n in near
        )
    if draft.main != draft.named:
        yield f"{draft.named} is read as a part of {draft.main}."
    if draft.kind == "latex" and not_compiled:
        yield f"No revision is compiled, so none may add LaTeX that the draft does not use: {not_compiled}"
    elif draft.kind == "latex" and not order.settings.sandbox:
        yield "There is NO SANDBOX, so TeX runs with your rights, with shell escape off."
    yield from (f"The bibliography {each} is missing." for each in opened.bibliographies if not each.is_file())
    free = [sum(len(each.pieces[index].text.strip()) for index in each.sections) for each in (opened.draft, draft)]
    if free[0] - free[1] > len(draft.pieces) * 100:
        yield "A table, a listing or an argument is too long for one request, and is left as it is."
