"""One feature run from end to end: refuse bad input, run the job, and finish whatever happens."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopdev import progress
from loopdev.driver import preflight, prepare
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.loop import converge
from loopdev.driver.prepare import Bench, Order
from loopdev.driver.scoring import explain, limits_of
from loopdev.driver.stages import finish, publish
from loopdev.driver.stages.branch import Branch
from loopdev.errors import NotVerified, OutOfBudget
from loopdev.ledger.documents import TopModel
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.progress import Status
from loopdev.reviewers.interface import Frozen
from loopdev.router import prices
from loopdev.router.router import Router
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)


def launch(order: Order, repository: Git) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    settings, run_id = order.settings, new_id(order.run_dir)
    feature, start = prepare.resolve(order, repository)
    roles = roles_for(settings.effort, has_tests=bool(start.tests), has_files=bool(start.files))
    routing, backends = preflight.route(roles, order.models, settings, order.budget)
    with prepare.opened(feature, start, settings, repository, run_id, order.here) as bench:
        frozen = prepare.given_tests(bench)
        preflight.announce(routing, order.budget)
        options = {
            **settings.model_dump(mode="json", exclude={"endpoints", "osv_url"}),
            **start.model_dump(mode="json"),
            "project": bench.project.folder,
        }
        with RunFolder.start(
            repository.root,
            order.run_dir,
            run=run_id,
            job="feature",
            task=feature,
            budget=order.budget,
            options=options,
        ) as folder:
            folder.ledger.step("top", prices.top_model, TopModel)
            carry_out(bench, folder, Router(folder.ledger, routing, backends), frozen)
    return folder


def carry_out(bench: Bench, folder: RunFolder, router: Router, frozen: Frozen) -> None:
    ledger, start = folder.ledger, bench.start
    job = FeatureJob(
        folder, bench.run(router), start.files, Branch(bench.repository, ledger, bench.feature, start.base)
    )
    with _logging_to(folder.path / "run.log"):
        destination = publish.destination(bench)
        progress.tell(f"Run {ledger.started.run}. {destination}", Status(spent=ledger.spent, cap=ledger.budget))
        outcome, reason = _drive(job, bench, frozen)
        finish.finish(job, bench, destination, outcome, reason)


def _drive(job: FeatureJob, bench: Bench, frozen: Frozen) -> tuple[Outcome, str]:
    try:
        job.prepare(bench.first_work(job.run, frozen))
        outcome = converge(job, limits_of(bench.settings))
    except OutOfBudget as error:
        return Outcome.BUDGET, str(error)
    except NotVerified as error:
        return Outcome.NOT_VERIFIED, str(error)
    except KeyboardInterrupt:
        outcome = Outcome.INTERRUPTED
    except Exception as error:  # money may have been spent, so the run still gets its ending
        log.debug("The run failed", exc_info=True)
        return Outcome.NOT_VERIFIED, f"loopdev failed with {error!r}. The traceback is in {job.folder.path / 'run.log'}"
    return job.halt if job.halt and job.halt[0] is outcome else (outcome, explain(outcome, bench.settings))


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler, logger = logging.FileHandler(path, encoding="utf-8", errors="replace"), logging.getLogger("loopdev")
    handler.addFilter(lambda record: record.levelno != progress.TRANSCRIPT)  # the ledger has those
    handler.setFormatter(progress.Lines())
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()
