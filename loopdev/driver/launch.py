"""One feature run from end to end: refuse bad input, run the job, and finish whatever happens."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from loopdev.driver import conduct, journal, origin, preflight, prepare
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.loop import converge
from loopdev.driver.order import Order, Start, resolve
from loopdev.driver.person import Person
from loopdev.driver.prepare import Bench
from loopdev.driver.scoring import explain, limits_of
from loopdev.driver.sharing import ALONE, Shared
from loopdev.driver.stages import finish, publish
from loopdev.driver.stages.branch import Branch, slug
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.reviewers.interface import Frozen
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
    with prepare.opened(feature, start, settings, repository, run_id, order.here) as bench:
        frozen = prepare.given_tests(bench)
        publish.check_possible(bench)
        preflight.announce(routing, order.budget)
        if start.issue and not start.plan_only:
            origin.claim(origin.tracker(repository, start.target, start.remote), start.issue, settings)
        options = prepare.options(start, settings, bench.project)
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
            carry_out(bench, folder, routing, backends, frozen, order.person, shared, learn=learn)
    return folder


def carry_out(
    bench: Bench,
    folder: RunFolder,
    routing: Routing,
    backends: Mapping[str, Backend],
    frozen: Frozen,
    person: Person,
    shared: Shared,
    *,
    learn: bool = True,
) -> None:
    ledger, start, settings = folder.ledger, bench.start, bench.settings
    router = conduct.router_of(folder, settings, routing, backends, bench.worktree.root, bench.repository.root)
    run = bench.run(replace(router, throttle=shared.throttle), journal.vault_of(settings), person)
    name = start.branch or f"feat/{slug(bench.feature)}"
    job = FeatureJob(folder, run, start, Branch(bench.repository, ledger, name, start.base, start.follows))

    def work() -> Ended:
        ledger.step("given", lambda: frozen, Frozen)
        if start.plan_only:
            job.think(bench.first_work(run, frozen))
            return finish.planned(job, bench)
        log.info("%s", destination := publish.destination(bench))
        outcome = drive(job, bench, frozen)
        # A whole request, recalled, would read as orders to the coder of the next.
        decided = job.design.approach or f"Its request began: {bench.feature[:160]}"
        run.journal.close(outcome, job.design.title, decided)
        if outcome is Outcome.READY:
            return finish.ready(job, bench, destination)
        why = job.halt[1] if job.halt and job.halt[0] is outcome else explain(outcome, limits_of(settings, ledger))
        return finish.unready(job, bench, outcome, why)

    conduct.carry_out(folder, run.models, settings, work, partial(finish.unready, job, bench), learn=learn)


def drive(job: FeatureJob, bench: Bench, frozen: Frozen) -> Outcome:
    job.prepare(bench.first_work(job.run, frozen))
    return converge(job, limits_of(bench.settings, job.run.ledger))
