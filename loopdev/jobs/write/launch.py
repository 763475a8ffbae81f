"""One authoring run from end to end: refuse bad input, run the job, and keep the best draft whatever happens."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from loopdev import leaks
from loopdev.engine import ending, journal, lifecycle, preflight
from loopdev.engine.dry_run import DryRun, Preview, by_shape
from loopdev.engine.journal import Journal
from loopdev.engine.scoring import explain, limits_of
from loopdev.errors import NotVerified
from loopdev.jobs.write import result
from loopdev.jobs.write.job import WritingJob
from loopdev.jobs.write.request import Order, prepare
from loopdev.jobs.write.result import Written
from loopdev.ledger import words
from loopdev.ledger.draft import TEXT, Setup
from loopdev.ledger.events import Ended, Iterated
from loopdev.ledger.folder import RUNS, RunFolder, new_id
from loopdev.memory.vault import Vault
from loopdev.router.backends.interface import Backend
from loopdev.router.consult import Asker
from loopdev.router.router import Router
from loopdev.router.routing import Routing
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings

log = logging.getLogger(__name__)

STORED = {"score", "max_iters", "patience", "models", "memory", "vault"}
MODEL_SCORED = (
    "The scores are a model's verdict. Only the floors were checked by code: read the diff before you use it."
)


def launch(order: Order) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    run = new_id(order.run_dir)
    ready = prepare(order, order.run_dir or order.home / RUNS / run)
    preflight.announce(ready.routing, order.budget)
    options = {**order.settings.model_dump(mode="json", include=STORED), "writing": ready.setup.model_dump(mode="json")}
    with RunFolder.start(
        order.home, order.run_dir, run=run, job="write", task=ready.brief, budget=order.budget, options=options
    ) as folder:
        carry_out(folder, order.settings, ready.routing, ready.backends)
    return folder


def job_of(folder: RunFolder, path: Path, settings: Settings, router: Router, vault: Vault | None) -> WritingJob:
    """`path` is where the run's own folder is."""
    setup, models = Setup.of(folder.ledger.started), Asker(router)
    home = setup.home(path)
    return WritingJob(folder, setup, settings, models, Journal(models, vault, "prose", home.name), home)


def carry_out(folder: RunFolder, settings: Settings, routing: Routing, backends: Mapping[str, Backend]) -> None:
    router = lifecycle.router_of(folder, settings, routing, backends)
    job = job_of(folder, folder.path, settings, router, journal.vault_of(settings))

    def work() -> Ended:
        for note in job.setup.notes:
            log.warning("%s", note)
        outcome = job.drive()
        job.journal.close(outcome, job.setup.draft.named, _changes_asked(job))
        return _ended(job, outcome, explain(outcome, limits_of(settings, folder.ledger)))

    lifecycle.carry_out(folder, job.models, settings, work, partial(_ended, job))


def preview(order: Order) -> Preview:
    rehearsal = DryRun(order.settings, order.budget)
    ready = prepare(order, order.home, rehearsal.route)
    scope = {"dimensions": [{"name": each.name, "applies": True} for each in ready.setup.rubric]}
    options: dict[str, JsonValue] = {"writing": ready.setup.model_dump(mode="json")}
    with rehearsal.played("write", ready.brief, ready.routing, by_shape({"_Scope": scope}), options) as (
        folder,
        router,
    ):
        job_of(folder, order.home, order.settings, router, None).drive()
    return rehearsal.preview(ready.routing, *ready.setup.notes)


def _changes_asked(job: WritingJob) -> str:
    plan = (step.change for part in (job.best[1].work.parts if job.best else ()) for step in part.evaluation.plan)
    return "\n".join((job.floors.brief, *(f"Still open: {change}" for change in plan)))


def _ended(job: WritingJob, outcome: Outcome, reason: str) -> Ended:
    """By the ledger, since a resumed run may have stopped before it was back where it had been."""
    folder, setup, written = job.folder, job.setup, None
    best = folder.summary().best
    texts = _texts(job, best)
    try:
        written = result.write(folder, setup, job.home, texts) if texts else None
    except (OSError, NotVerified) as error:
        outcome, reason = Outcome.NOT_VERIFIED, f"the result is in the ledger, and cannot be written out: {error}"
    return ending.ended(
        folder,
        job.models.router,
        outcome,
        reason,
        _notes(job, best, written),
        (written and written.take) or ["loopdev", "show", "--html", folder.name],
        best=best.number if best else None,
        output=leaks.redact(str(written.path)) if written else None,
        diff=words.size(words.of_iteration(folder.ledger, best.number)) if best and texts else None,
    )


def _texts(job: WritingJob, best: Iterated | None) -> Mapping[str, str]:
    if best:
        return job.folder.ledger.recorded(f"{TEXT}{best.number}", dict[str, str]) or {}
    return job.begun.changes_from(job.setup.draft) if job.begun else {}


def _notes(job: WritingJob, best: Iterated | None, written: Written | None) -> Iterator[str]:
    yield from [MODEL_SCORED] * bool(best)
    yield from job.setup.notes
    if written:
        yield from written.notes
        yield from ["It is as far as the author got, and was not scored."] * (best is None)
    else:
        yield "Nothing was written." if job.setup.new else "No revision was kept, so the draft is as it was."
    if job.best and not job.setup.new and (keys := job.floors.borrowed(job.best[1].work.draft)):
        yield f"It now cites {', '.join(keys)} from --sources. Add them to the draft's own bibliography."
