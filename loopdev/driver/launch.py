"""One feature run from end to end: refuse bad input, run the job, and finish whatever happens."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from loopdev import leaks
from loopdev.driver import preflight
from loopdev.driver.context import Run, Work
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.loop import converge
from loopdev.driver.scoring import explain, limits_of, policy_of
from loopdev.driver.stages import finish, plan
from loopdev.driver.stages.branch import Branch
from loopdev.errors import BadInput, NotVerified, OutOfBudget, Rejected
from loopdev.ledger.folder import RunFolder
from loopdev.reviewers import secrets as secret_scan
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.interface import Frozen
from loopdev.reviewers.tests import given
from loopdev.router.consult import Consultant
from loopdev.router.router import Router
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.project import Project
from loopdev.workspace.repomap import RepoMap
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)

MAX_FEATURE = 20_000  # characters


@dataclass(frozen=True)
class Order:
    """A feature run, as it was asked for."""

    feature: str
    budget: Decimal
    settings: Settings
    models: tuple[str, ...] = ()
    tests: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()
    base: str = "HEAD"
    run_dir: Path | None = None
    no_merge_pr: bool = False
    own_python: bool = False


def launch(order: Order, repository: Git) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    settings, feature = order.settings, leaks.redact(order.feature.strip())
    if not 0 < len(feature) <= MAX_FEATURE:
        raise BadInput(f'describe the feature in up to {MAX_FEATURE:,} characters: loopdev --budget 2.00 "feature"')
    policy, base = policy_of(settings), repository.commit_of(order.base)
    tests = preflight.test_files(repository.root, order.tests)
    files = preflight.in_repository(repository.root, order.files, "--files")
    roles = roles_for(settings.effort, has_tests=bool(tests), has_files=bool(files))
    routing, backends = preflight.route(roles, order.models, settings, order.budget)
    project = Project.find(repository, settings, own_python=order.own_python)
    notes = list(project.notices)
    if left_out := [path for path in repository.uncommitted() if not any(t.startswith(path) for t in tests)]:
        notes.append(f"The run starts from {order.base}, without your {len(left_out)} uncommitted change(s).")
    for note in notes:
        log.warning("%s", note)

    with Worktree.open(repository, base, secrets.token_hex(6)) as worktree:
        for file in files:
            with _refusing("--files"):
                plan.check_writable(worktree, file, frozen=tests)
        with Gate.open(worktree, base, project, settings, feature) as gate:
            frozen = _preflight_tests(order, gate, worktree, repository.root, tests)
            preflight.announce(routing, order.budget)
            options = {
                **settings.model_dump(mode="json", exclude={"endpoints", "osv_url"}),
                **{"base": base, "tests": list(tests), "files": list(files), "model_flags": list(order.models)},
            }
            folder = RunFolder.start(
                repository.root, order.run_dir, job="feature", task=feature, budget=order.budget, options=options
            )
            models = Consultant(Router(folder.ledger, routing, backends), RepoMap(worktree))
            run = Run(feature, base, settings, policy, folder.ledger, models, gate, tests)
            job = FeatureJob(folder, run, files, Branch(repository, folder.ledger, feature, base))
            with _logging_to(folder.path / "run.log"):
                outcome, reason = _drive(job, Work(base, gate.base.tree, frozen))
                finish.finish(job, outcome, reason, notes, local_only=order.no_merge_pr)
    return folder


def _drive(job: FeatureJob, work: Work) -> tuple[Outcome, str]:
    run = job.run
    try:
        job.prepare(run.commit(work, work.frozen.tree, "Add the tests that were given"))
        outcome = converge(job, limits_of(run.settings))
    except OutOfBudget as error:
        return Outcome.BUDGET, str(error)
    except NotVerified as error:
        return Outcome.NOT_VERIFIED, str(error)
    except KeyboardInterrupt:
        outcome = Outcome.INTERRUPTED
    except Exception as error:  # money may have been spent, so the run still gets its ending
        log.debug("The run failed", exc_info=True)
        return Outcome.NOT_VERIFIED, f"loopdev failed with {error!r}. The traceback is in {job.folder.path / 'run.log'}"
    return job.halt if job.halt and job.halt[0] is outcome else (outcome, explain(outcome, run.settings))


def _preflight_tests(order: Order, gate: Gate, worktree: Worktree, checkout: Path, files: tuple[str, ...]) -> Frozen:
    """The user's tests are taken from their checkout, committed or not."""
    if gate.suite.base.stopped:
        raise BadInput(f"the project's tests do not run on {order.base}. Mend that first.\n{gate.suite.base.stopped}")
    worktree.switch(gate.base.tree)
    if not files and order.settings.test_command:
        raise BadInput("loopdev writes tests only for pytest. With --test-command, give your own with --tests FILE.")
    if not files:
        return Frozen(gate.base.tree)
    if missing := [file for file in files if not (checkout / file).is_file()]:
        raise BadInput(f"--tests: there is no file {missing[0]}. Write it, or leave --tests out to have tests written.")
    with _refusing("--tests"):
        tree = worktree.write({file: (checkout / file).read_bytes() for file in files})
    with gate.change(tree, Frozen(tree)) as change:
        if change.files and (found := secret_scan.check(change).findings):
            raise BadInput(f"--tests: {found[0].path}:{found[0].line} looks like a secret. Use a placeholder there.")
    ids, failing = given.required_in(gate.suite, tree, files)
    if not failing and order.settings.effort == "minimal":
        raise BadInput("--tests: they already pass, so they could not show that the work was done. Add one that fails.")
    return Frozen(tree, files, ids)


@contextmanager
def _refusing(flag: str) -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        raise BadInput(f"{flag}: {error}.") from None


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler, logger = logging.FileHandler(path, encoding="utf-8", errors="replace"), logging.getLogger("loopdev")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
