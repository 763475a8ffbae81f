"""Everything that a feature run needs before its first request. Nothing here is paid for, or left behind."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from pydantic import JsonValue

from loopdev import leaks
from loopdev.driver import preflight
from loopdev.driver.context import Run, Work
from loopdev.driver.journal import Journal
from loopdev.driver.scoring import policy_of
from loopdev.driver.stages import plan
from loopdev.errors import BadInput, Rejected
from loopdev.ledger.documents import Record
from loopdev.memory.vault import Vault
from loopdev.reviewers import secrets as secret_scan
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.interface import Frozen
from loopdev.reviewers.tests import given, missing
from loopdev.reviewers.tests.runner import TestRun
from loopdev.router.consult import Consultant
from loopdev.router.router import Router
from loopdev.settings import Settings
from loopdev.workspace import known_secrets, paths
from loopdev.workspace.git import Git
from loopdev.workspace.project import Project
from loopdev.workspace.repomap import RepoMap
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)

MAX_FEATURE = 20_000  # characters


@dataclass(frozen=True)
class Order:
    """A feature run, as it was asked for. `here` is where the user stood."""

    feature: str
    budget: Decimal
    settings: Settings
    models: tuple[str, ...] = ()
    tests: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()
    base: str = "HEAD"
    run_dir: Path | None = None
    include_dirty: bool = False
    here: Path = field(default_factory=Path.cwd)


class Start(Record):
    """An order, resolved against the repository. The ledger's first line holds these beside the settings."""

    base: str
    tests: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    model_flags: tuple[str, ...] = ()
    checkout: str = ""
    target: str | None = None  # the branch that the work is meant for
    uncommitted: bool = False  # whether `base` is a commit that we made of the user's uncommitted work
    notes: tuple[str, ...] = ()
    branch: str | None = None  # the name that was asked for


@dataclass(frozen=True)
class Bench:
    """A run's worktree and gate, open."""

    feature: str
    start: Start
    settings: Settings
    repository: Git
    gate: Gate

    @property
    def project(self) -> Project:
        return self.gate.suite.runner.project

    @property
    def worktree(self) -> Worktree:
        return self.gate.suite.runner.worktree

    def run(self, router: Router, vault: Vault | None = None) -> Run:
        models, policy = Consultant(router, RepoMap(self.worktree)), policy_of(self.settings)
        start, journal = self.start, Journal(models, vault, "code", self.repository.root.name)
        return Run(
            self.feature, start.base, self.settings, policy, router.ledger, models, self.gate, start.tests, journal
        )

    def first_work(self, run: Run, frozen: Frozen) -> Work:
        work = Work(self.start.base, self.gate.base.tree, frozen)
        return run.commit(work, frozen.tree, "Add the tests that were given")


def resolve(order: Order, repository: Git) -> tuple[str, Start]:
    """The feature's text and the start, or BadInput."""
    known_secrets.guard(repository)
    feature = leaks.redact(order.feature.strip()[: MAX_FEATURE + 1])
    if not 0 < len(feature) <= MAX_FEATURE:
        raise BadInput(f'describe the feature in up to {MAX_FEATURE:,} characters: loopdev --budget 2.00 "feature"')
    policy_of(order.settings)
    base, notes = repository.commit_of(order.base), []
    check_scope(repository, base, order.settings.scope)
    tests = preflight.test_files(repository.root, order.tests)
    files = preflight.in_repository(repository.root, order.files, "--files")
    dirty = [path for path in repository.uncommitted() if not any(test.startswith(path) for test in tests)]
    named = ", ".join(dirty[:3]) + ", ..." * (len(dirty) > 3)
    if order.include_dirty and base != repository.commit_of("HEAD"):
        raise BadInput("--include-dirty starts from your checkout, so it cannot go with another --base.")
    start = _with_uncommitted(repository, base) if order.include_dirty else base
    if start != base:
        notes.append("The run starts from your uncommitted work, which is the first commit of its branch.")
    elif dirty and not order.include_dirty:
        notes.append(
            f"The run starts from {order.base}, without your {len(dirty)} uncommitted change(s): {named}. "
            "--include-dirty starts from them."
        )
    return feature, Start(
        base=start,
        tests=tests,
        files=files,
        model_flags=order.models,
        checkout=leaks.redact(str(repository.root)),
        target=repository.branch_of(order.base),
        uncommitted=start != base,
        notes=tuple(map(leaks.redact, notes)),
    )


@contextmanager
def opened(feature: str, start: Start, settings: Settings, repository: Git, name: str, here: Path) -> Iterator[Bench]:
    project = Project.find(repository, settings, start.base, here)
    log.info("The tests run on %s.", project.description)
    for note in (*project.notices, *start.notes):
        log.warning("%s", note)
    with Worktree.open(repository, start.base, name, settings.protected, settings.scope) as worktree:
        for file in start.files:
            with _refusing("--files"):
                plan.check_writable(worktree, file, frozen=start.tests)
        with Gate.open(worktree, start.base, project, settings, feature) as gate:
            yield Bench(feature, start, settings, repository, gate)


def check_scope(repository: Git, base: str, scope: Sequence[str]) -> None:
    """A pattern may be of files that are yet to be written, so one that matches none is no fault."""
    if scope and not any(paths.is_within(path, scope) for path in repository.files(base)):
        log.warning("--scope matches no file, so only new ones can be written: %s", ", ".join(scope))


def options(start: Start, settings: Settings, project: Project) -> dict[str, JsonValue]:
    """For the ledger's first line."""
    return {
        **settings.model_dump(mode="json", exclude={"endpoints", "osv_url", "wait", "on_finish"}),
        **start.model_dump(mode="json"),
        "project": project.folder,
        "python": settings.python and project.environment.python,
        "checks": list(map(leaks.redact, settings.checks)),
        "test_command": settings.test_command and leaks.redact(settings.test_command),
    }


def given_tests(bench: Bench) -> Frozen:
    """The user's own tests, from their checkout, committed or not. Raises BadInput unless the base can be tested."""
    gate, files, checkout = bench.gate, bench.start.tests, bench.repository.root
    if not files and bench.settings.test_command:
        raise BadInput("loopdev writes tests only for pytest. With --test-command, give your own with --tests FILE.")
    if absent := [file for file in files if not (checkout / file).is_file()]:
        raise BadInput(f"--tests: there is no file {absent[0]}. Write it, or leave --tests out to have tests written.")
    if outside := [file for file in files if paths.is_python(file) and not file.startswith(bench.project.folder)]:
        raise BadInput(f"--tests: {outside[0]} is outside {bench.project.folder}, where the project's tests run.")
    if not files or gate.suite.base.stopped:
        check_testable(bench)
        return Frozen(gate.base.tree)
    bench.worktree.switch(gate.base.tree)
    with _refusing("--tests"):
        tree = bench.worktree.write({file: (checkout / file).read_bytes() for file in files})
    with gate.change(tree, Frozen(tree)) as change:
        if change.files and (found := secret_scan.check(change).findings):
            raise BadInput(f"--tests: {found[0].path}:{found[0].line} looks like a secret. Use a placeholder there.")
    run = given.tried(gate.suite, tree, files)
    ids, failing = given.required_in(gate.suite, tree, files, run)
    check_testable(bench, run)
    if not failing and bench.settings.effort == "minimal":
        raise BadInput("--tests: they already pass, so they could not show that the work was done. Add one that fails.")
    return Frozen(tree, files, ids)


def untestable(gate: Gate, found: missing.Missing) -> str:
    project = gate.suite.runner.project
    return (
        f"{found.where} needs {', '.join(found.modules[:5])}, which is not in {project.description}.\n"
        f"  {found.error}\nThe likely fix: {project.install_command}\n"
        "If the project has another environment, activate it, or add --python PATH."
    )


def check_testable(bench: Bench, given_run: TestRun | None = None) -> None:
    gate = bench.gate
    if found := missing.on_the_base(gate, given_run or TestRun(), bench.start.tests, bench.start.files):
        if found.fatal:
            raise BadInput(f"the project cannot be tested: {untestable(gate, found)}")
        log.warning("Some tests cannot run, and will not count: %s", untestable(gate, found))
    if gate.suite.base.stopped:
        raise BadInput(f"the project's tests do not run on the base. Mend that first.\n{gate.suite.base.stopped}")
    bench.worktree.switch(gate.base.tree)


def _with_uncommitted(repository: Git, head: str) -> str:
    """A commit of the checkout as it stands. It may be published, so it holds no new .env and no secret."""
    tree = repository.snapshot(leaving=(".env", ".env.*", "*.env"))
    if tree == repository.tree_of(head):
        return head
    if found := secret_scan.added_between(repository, head, tree):
        raise BadInput(f"--include-dirty: {found} looks like a secret. Remove it, or have git ignore the file.")
    return repository.commit(tree, head, "Uncommitted work that the run started from")


@contextmanager
def _refusing(flag: str) -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        raise BadInput(f"{flag}: {error}.") from None
