"""One feature run from end to end: refuse bad input, run the job, and finish whatever happens."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from loopdev.engine import journal, lifecycle, preflight
from loopdev.engine.branch import Branch, slug
from loopdev.engine.loop import converge
from loopdev.engine.person import Person
from loopdev.engine.queue_hooks import ALONE, Shared
from loopdev.engine.scoring import explain, limits_of
from loopdev.jobs.feature import prepare, source
from loopdev.jobs.feature.job import FeatureJob, roles_for
from loopdev.jobs.feature.prepare import Session
from loopdev.jobs.feature.request import Order, Start, resolve
from loopdev.jobs.feature.stages import finish, publish
from loopdev.languages.change import Frozen
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.router.backends.interface import Backend
from loopdev.router.routing import Routing
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)


def launch(order: Order, repository: Git, *, learn: bool = True) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    feature, start = resolve(order, repository)
    return begin(replace(order, feature=feature), start, repository, learn=learn)


def begin(order: Order, start: Start, repository: Git, shared: Shared = ALONE, *, learn: bool = True) -> RunFolder:
    """`launch`, of an order that is resolved."""
    feature, settings, run_id = order.feature, order.settings, new_id(order.run_dir)
    roles = roles_for(settings.effort, start)
    routing, backends = preflight.route(roles, order.models, settings, order.budget)
    with prepare.opened(feature, start, settings, repository, run_id, order.here) as session:
        frozen = prepare.given_tests(session)
        publish.check_possible(session)
        preflight.announce(routing, order.budget)
        if start.issue and not start.plan_only:
            source.claim(source.tracker(repository, start.target, start.remote), start.issue, settings)
        options = prepare.options(start, settings, session.project)
        with RunFolder.start(
            repository.root,
            order.run_dir,
            run=run_id,
            job="feature",
            task=feature,
            budget=order.budget,
            options=options,
            store=shared.store,
        ) as folder:
            carry_out(session, folder, routing, backends, frozen, order.person, shared, learn=learn)
    return folder


def carry_out(
    session: Session,
    folder: RunFolder,
    routing: Routing,
    backends: Mapping[str, Backend],
    frozen: Frozen,
    person: Person,
    shared: Shared,
    *,
    learn: bool = True,
) -> None:
    ledger, start, settings = folder.ledger, session.start, session.settings
    router = lifecycle.router_of(folder, settings, routing, backends, session.worktree.root, session.repository.root)
    run = session.run(replace(router, throttle=shared.throttle), journal.vault_of(settings), person)
    name = start.branch or f"feat/{slug(session.feature)}"
    job = FeatureJob(folder, run, start, Branch(session.repository, ledger, name, start.base, start.follows))

    def work() -> Ended:
        ledger.step("given", lambda: frozen, Frozen)
        if start.plan_only:
            job.think(session.first_work(run, frozen))
            return finish.planned(job, session)
        log.info("%s", destination := publish.destination(session))
        outcome = drive(job, session, frozen)
        # A whole request, recalled, would read as orders to the coder of the next.
        decided = job.design.approach or f"Its request began: {session.feature[:160]}"
        run.journal.close(outcome, job.design.title, decided)
        if outcome is Outcome.READY:
            return finish.ready(job, session, destination)
        why = job.halt[1] if job.halt and job.halt[0] is outcome else explain(outcome, limits_of(settings, ledger))
        return finish.unready(job, session, outcome, why)

    lifecycle.carry_out(folder, run.models, settings, work, partial(finish.unready, job, session), learn=learn)


def drive(job: FeatureJob, session: Session, frozen: Frozen) -> Outcome:
    job.prepare(session.first_work(job.run, frozen))
    return converge(job, limits_of(session.settings, job.run.ledger))
