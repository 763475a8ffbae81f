"""One feature run from end to end: refuse bad input, run the job, and finish whatever happens."""

from collections.abc import Mapping
from functools import partial

from pydantic import JsonValue

from loopdev import leaks, progress
from loopdev.driver import ending, journal, preflight, prepare
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.loop import converge
from loopdev.driver.prepare import Bench, Order
from loopdev.driver.scoring import explain, limits_of
from loopdev.driver.stages import finish, publish
from loopdev.driver.stages.branch import Branch
from loopdev.ledger.documents import TopModel
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.progress import Status
from loopdev.reviewers.interface import Frozen
from loopdev.router import history, prices
from loopdev.router.backends.interface import Backend
from loopdev.router.outages import Outages
from loopdev.router.router import Router
from loopdev.router.routing import Routes, Routing
from loopdev.scorer.stop import Outcome
from loopdev.workspace import room
from loopdev.workspace.git import Git


def launch(order: Order, repository: Git, *, learn: bool = True) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    settings, run_id = order.settings, new_id(order.run_dir)
    feature, start = prepare.resolve(order, repository)
    roles = roles_for(settings.effort, has_tests=bool(start.tests), has_files=bool(start.files))
    routing, backends = preflight.route(roles, order.models, settings, order.budget)
    with prepare.opened(feature, start, settings, repository, run_id, order.here) as bench:
        frozen = prepare.given_tests(bench)
        preflight.announce(routing, order.budget)
        options = _options(bench)
        with RunFolder.start(
            repository.root,
            order.run_dir,
            run=run_id,
            job="feature",
            task=feature,
            budget=order.budget,
            options=options,
        ) as folder:
            carry_out(bench, folder, routing, backends, frozen, learn=learn)
    return folder


def carry_out(
    bench: Bench,
    folder: RunFolder,
    routing: Routing,
    backends: Mapping[str, Backend],
    frozen: Frozen,
    *,
    learn: bool = True,
) -> None:
    """From the top. What the ledger has is not done again, so this is also how a run is resumed."""
    ledger, start = folder.ledger, bench.start
    has_room = partial(room.check, folder.path, bench.worktree.root, bench.repository.root)
    router = Router(ledger, routing, backends, Outages(bench.settings.wait), has_room)
    run = bench.run(router, journal.vault_of(bench.settings))
    job = FeatureJob(folder, run, start.files, Branch(bench.repository, ledger, bench.feature, start.base))
    with ending.logged(folder):
        try:
            ledger.step("routing", lambda: dict(routing.routes), Routes)
            ledger.step("given", lambda: frozen, Frozen)
            ledger.step("top", prices.top_model, TopModel)
            destination = publish.destination(bench)
            progress.tell(f"Run {ledger.started.run}. {destination}", Status(spent=ledger.spent, cap=ledger.budget))
            outcome = drive(job, bench, frozen)
            run.journal.close(outcome, job.design.title, job.design.approach or bench.feature)
            if outcome is Outcome.READY:
                finish.ready(job, bench, destination)
                return
            reason = (
                job.halt[1]
                if job.halt and job.halt[0] is outcome
                else explain(outcome, limits_of(bench.settings, ledger))
            )
        except (KeyboardInterrupt, Exception) as error:  # money may have been spent, so the run still gets its ending
            outcome, reason = ending.meaning(error, job.run.models, folder)
        finally:
            if learn:
                history.learn_from(ledger)
        finish.unready(job, bench, outcome, reason)


def drive(job: FeatureJob, bench: Bench, frozen: Frozen) -> Outcome:
    job.prepare(bench.first_work(job.run, frozen))
    return converge(job, limits_of(bench.settings, job.run.ledger))


def _options(bench: Bench) -> dict[str, JsonValue]:
    settings = bench.settings
    return {
        **settings.model_dump(mode="json", exclude={"endpoints", "osv_url", "wait"}),
        **bench.start.model_dump(mode="json"),
        "project": bench.project.folder,
        "python": settings.python and bench.project.environment.python,
        "checks": list(map(leaks.redact, settings.checks)),
        "test_command": settings.test_command and leaks.redact(settings.test_command),
    }
