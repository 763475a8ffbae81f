"""Everything that a feature run needs before its first request. Nothing here is paid for, or left behind."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from loopdev import leaks
from loopdev.currency import ZERO
from loopdev.editing.repomap import RepoMap
from loopdev.engine import documents, preflight
from loopdev.engine.journal import Journal
from loopdev.engine.person import NOBODY, Person
from loopdev.engine.preflight import Routed
from loopdev.engine.scoring import policy_of
from loopdev.engine.self_review import SelfReviewing
from loopdev.errors import BadInput, NeedsPermission, NotVerified, Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.pipeline import Pipeline, Stage
from loopdev.jobs.feature.request import Start
from loopdev.jobs.feature.stages import design, plan
from loopdev.languages import not_run_causes, registry
from loopdev.languages.change import Frozen
from loopdev.languages.interface import Missing
from loopdev.languages.not_run_causes import OBSTACLES
from loopdev.languages.project import Project
from loopdev.languages.test_ids import matches
from loopdev.languages.test_runs import RUNNER, Case, TestRun
from loopdev.ledger.events import Started
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore
from loopdev.memory.vault import Vault
from loopdev.reviewers import panel
from loopdev.reviewers import secrets as secret_scan
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.tests import evidence, given
from loopdev.router.router import Router
from loopdev.router.routing import Routing
from loopdev.settings import FOR_LITERATURE, Settings
from loopdev.wording import counted
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    """A run's worktree and gate, open."""

    feature: str
    start: Start
    settings: Settings
    repository: Git
    gate: Gate
    pipeline: Pipeline

    @property
    def project(self) -> Project:
        return self.gate.suite.runner.project

    @property
    def worktree(self) -> Worktree:
        return self.gate.suite.runner.worktree

    def run(self, router: Router, vault: Vault | None = None, person: Person = NOBODY) -> Run:
        start, settings = self.start, self.settings
        models = SelfReviewing(router, RepoMap(self.worktree), documents.pieces(start.documents), person)
        journal = Journal(models, vault, "code", self.repository.root.name)
        request = f"{self.feature}\n\n{start.issue.as_data}" if start.issue else self.feature
        shared = policy_of(settings), router.ledger, models, self.gate, start.tests, journal
        return Run(request, start.base, settings, *shared, start.since, self.pipeline, from_an_issue=bool(start.issue))

    def first_work(self, run: Run, frozen: Frozen) -> Work:
        work = Work(self.start.base, self.gate.base.tree, frozen)
        return run.commit(work, frozen.tree, "Add the tests that were given")


@contextmanager
def opened(
    feature: str,
    start: Start,
    settings: Settings,
    repository: Git,
    name: str,
    here: Path,
    pipeline: Pipeline,
    routed: Routed | None = None,
) -> Iterator[Session]:
    """The backends of `routed` are loaded meanwhile."""
    project = Project.find(repository, settings, start.base, here)
    if project.untestable:
        raise BadInput(project.untestable)
    project.try_services(repository, start.base)
    log.info("The tests run on %s.", project.toolchain.description)
    for note in (*project.notices, *start.notes):
        log.warning("%s", note)
    with Worktree.open(repository, start.base, name, settings.protected, settings.scope, start.allow_edit) as worktree:
        check_files(worktree, start)
        with ExitStack() as stack:
            with preflight.loading(routed) if routed else nullcontext():
                gate = stack.enter_context(Gate.open(worktree, start.base, project, settings, feature))
            check_plan(session := Session(feature, start, settings, repository, gate, pipeline))
            check_reviewable(session)
            yield session


def check_files(worktree: Worktree, start: Start) -> None:
    for file in start.files:
        with _refusing("--files"):
            plan.check_writable(worktree, file, frozen=start.tests)


def with_tests(worktree: Worktree, start: Start, settings: Settings, checkout: Path) -> str:
    """The worktree's tree with the user's own tests, which are from their checkout, committed or not."""
    files, git = start.tests, worktree.git
    if not files and settings.test_command:
        raise BadInput("loopdev writes no tests for a --test-command, so give your own with --tests FILE.")
    if absent := [file for file in files if not (start.tests_from or (checkout / file).is_file())]:
        raise BadInput(f"--tests: there is no file {absent[0]}. Write it, or leave --tests out to have tests written.")

    def read(file: str) -> bytes:
        kept = start.tests_from
        return git("cat-file", "--filters", f"{kept}:{file}") if kept else (checkout / file).read_bytes()

    with _refusing("--tests"):
        return worktree.write({file: read(file) for file in files})


def options(start: Start, settings: Settings, project: Project) -> dict[str, JsonValue]:
    """For the ledger's first line."""
    return {
        **settings.model_dump(
            mode="json", exclude={"endpoints", "osv_url", "wait", "on_finish", "database", *FOR_LITERATURE}
        ),
        **start.model_dump(mode="json"),
        "project": project.folder,
        **{key: value for key, value in project.toolchain.stored_settings.items() if getattr(settings, key)},
        "accepted": {name: leaks.redact(reason) for name, reason in settings.accepted.items()},
        "checks": list(map(leaks.redact, settings.checks)),
        "services": list(map(leaks.redact, settings.services)),
        "test_command": settings.test_command and leaks.redact(settings.test_command),
    }


def given_tests(session: Session) -> Frozen:
    """Raises BadInput unless the base can be tested."""
    gate, files = session.gate, session.start.tests
    session.worktree.switch(gate.base.tree)
    tree = with_tests(session.worktree, session.start, session.settings, session.repository.root)
    if outside := [
        file for file in files if registry.has_outline(file) and not file.startswith(session.project.folder)
    ]:
        raise BadInput(f"--tests: {outside[0]} is outside {session.project.folder}, where the project's tests run.")
    if not files or gate.suite.base.stopped:
        check_testable(session)
        return Frozen(gate.base.tree)
    with gate.change(tree, Frozen(tree)) as change:
        if change.files and (found := secret_scan.check(change).findings):
            raise BadInput(f"--tests: {found[0].path}:{found[0].line} looks like a secret. Use a placeholder there.")
    run = given.tried(gate.suite, tree, files)
    ids, failing = given.required_in(gate.suite, tree, files, run)
    check_testable(session, run)
    if not failing and Stage.JUDGE not in session.pipeline:
        raise BadInput("--tests: they already pass, so they could not show that the work was done. Add one that fails.")
    return Frozen(tree, files, ids)


def check_plan(session: Session) -> None:
    """Raise BadInput unless a plan that the user gave can be carried out."""
    if (given := session.start.plan) is None:
        return
    ledger = Ledger(MemoryStore())
    ledger.append(Started(run="", at="", job="feature", task=session.feature, budget_usd=ZERO))
    run = session.run(Router(ledger, Routing({}, {}, {}), {}))
    for unit, line in zip(given.plan.units, given.lines, strict=True):
        with _refusing(f"{given.file}:{line}"):
            plan.checked_units(run, [unit], session.start.tests)
    with _refusing(given.file):
        plan.checked(run, design.checked(given.design), given.plan)


def check_reviewable(session: Session) -> None:
    """The review reads all that the pull request will hold, so what the user brings to it must leave room."""
    start = session.start
    if start.fork and Stage.REVIEW in session.pipeline:
        try:
            panel.diff_section(RepoMap(session.worktree), start.fork, start.base)
        except NotVerified as error:
            way = "With --effort minimal there is no review." if start.follows else "Commit and push that work first."
            raise BadInput(
                f"the pull request would also hold your own work since {start.fork[:10]}, and for that alone {error}. "
                + way
            ) from None


def untestable(gate: Gate, found: Missing) -> str:
    project = gate.suite.runner.project
    return (
        f"{found.where} needs {', '.join(found.modules[:5])}, which is not in {project.toolchain.description}.\n"
        f"  {found.error}\nThe likely fix: {project.toolchain.install_command}\n{found.advice}"
    ).strip()


def check_testable(session: Session, given_run: TestRun | None = None) -> None:
    gate = session.gate
    if found := gate.missing_modules(given_run, session.start.tests, session.start.files):
        if found.fatal:
            raise BadInput(f"the project cannot be tested: {untestable(gate, found)}")
        log.warning("%s", untestable(gate, found))
    if gate.suite.base.stopped:
        raise BadInput(f"the project's tests do not run on the base. Fix that first.\n{gate.suite.base.stopped}")
    if problem := gate.broken_tool():
        raise BadInput(f"no change could pass the project's checks. Fix that first.\n{problem}")
    _check_runnable(gate, session.start.tests, given_run or TestRun())
    session.worktree.switch(gate.base.tree)


def _check_runnable(gate: Gate, tests: Sequence[str], given_run: TestRun) -> None:
    """Refuse a run that no code could bring to `ready`, and say so of one that may end without evidence."""
    base, not_run = gate.suite.base, gate.not_run
    if RUNNER in base.broken and not tests:
        raise BadInput(f"the test runner fails on the base. Fix that first. {base.broken[RUNNER]}")
    given = {name: case for name, case in given_run.cases.items() if matches(name, tests)}
    for file in given_run.broken.keys() & {*tests}:
        given[file] = Case("errored", given_run.broken[file], not_run_causes.of("errored", given_run.broken[file]))
    needed = given if tests else {} if base.passed else not_run
    if hopeless := {name: case for name, case in needed.items() if case.obstacle and OBSTACLES[case.obstacle].lasting}:
        cause, fix = evidence.explained(hopeless)
        raise BadInput(f"{'the tests that you gave' if tests else 'the tests'} cannot run here: {cause}.\n{fix}.")
    if others := {name: case for name, case in not_run.items() if not matches(name, tests)}:
        cause, fix = evidence.explained(others)
        log.warning(
            "%s cannot run here: %s.\nThe run will end not_verified if it changes code that no other test runs. %s.",
            *(counted(len(others), "test"), cause, fix),
        )


@contextmanager
def _refusing(flag: str) -> Iterator[None]:
    try:
        yield
    except NeedsPermission as error:
        raise BadInput(f"{flag}: {error}. To let this run write it, name it with --allow-edit.") from None
    except Rejected as error:
        raise BadInput(f"{flag}: {error}.") from None
