"""One run of a user's loop from end to end: refuse bad input, run the job, and hand over its work whatever happens."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

from pydantic import JsonValue

from loopdev import leaks
from loopdev.engine import lifecycle, preflight
from loopdev.engine.dry_run import DryRun, Preview
from loopdev.engine.scoring import policy_of
from loopdev.errors import BadInput
from loopdev.jobs.feature import prepare
from loopdev.jobs.feature.request import Start, check_scope
from loopdev.jobs.recorded import Recorded
from loopdev.jobs.workflow import checkout, finish, memory
from loopdev.jobs.workflow.definition import Definition
from loopdev.jobs.workflow.job import PASS, LoopJob, Site
from loopdev.languages.change import Reviewer
from loopdev.languages.project import Project
from loopdev.ledger.documents import Record
from loopdev.ledger.events import Ended, Started, reading_start
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.reviewers.gate import Gate
from loopdev.router.backends.interface import Backend
from loopdev.router.consult import Asker
from loopdev.router.routing import Routing
from loopdev.settings import Settings
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.worktree import Worktree

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """A `budget` or `iterations` takes the place of the loop's own."""

    loop: Definition
    settings: Settings
    budget: Decimal | None = None
    iterations: int | None = None
    models: tuple[str, ...] = ()
    run_dir: Path | None = None
    here: Path = field(default_factory=Path.cwd)

    @property
    def cap(self) -> Decimal:
        """A loop's file may have come with a clone, so it cannot raise a cap that is in the settings."""
        caps = (cap for cap in (self.loop.budget.max_usd, self.settings.budget) if cap is not None)
        return min(caps) if self.budget is None else self.budget


class Setup(Record):
    """The ledger's first line holds it, so no later edit of the files alters a run. `head` is the user's commit."""

    loop: Definition
    memory: str
    head: str

    @classmethod
    def of(cls, started: Started) -> "Setup":
        with reading_start():
            return cls.model_validate(started.options.get("looping"))


def launch(order: Order, repository: Git) -> RunFolder:
    """Raises BadInput before anything is spent or created. Once the run has begun, it ends in the ledger."""
    (setup, recorded), run = _resolved(order, repository), new_id(order.run_dir)
    start, settings = recorded.start, recorded.settings
    routing, backends = preflight.route(setup.loop.seats, start.model_flags, settings, order.cap)
    with opened(setup, recorded, run, order.here) as site:
        preflight.announce(routing, order.cap)
        options: dict[str, JsonValue] = prepare.options(start, settings, site.project)
        options["looping"] = setup.model_dump(mode="json")
        with RunFolder.start(
            repository.root, order.run_dir, run=run, job="loop", task=setup.loop.name, budget=order.cap, options=options
        ) as folder:
            carry_out(folder, recorded, site, routing, backends)
    return folder


def carry_out(
    folder: RunFolder, recorded: Recorded, site: Site, routing: Routing, backends: Mapping[str, Backend]
) -> None:
    setup, settings, repository = Setup.of(folder.ledger.started), recorded.settings, recorded.repository
    router = lifecycle.router_of(folder, settings, routing, backends, site.worktree.root, repository.root)
    job = LoopJob(folder, setup.loop, setup.memory, settings, Asker(router), site)

    def work() -> Ended:
        repository.move(finish.ref(folder, "start"), site.base)
        return finish.ended(job, recorded, job.drive(), "")

    # Whether a turn was answered says nothing of how well a model works, so the router has nothing to learn.
    lifecycle.carry_out(folder, job.models, settings, work, partial(finish.ended, job, recorded), learn=False)


def preview(order: Order, repository: Git) -> Preview:
    (setup, recorded), rehearsal = _resolved(order, repository), DryRun(order.settings, order.cap)
    loop, settings = setup.loop, recorded.settings
    routing, _ = rehearsal.route(loop.seats, recorded.start.model_flags, settings, order.cap)

    def reply(request: object) -> str:
        return PASS if loop.all_steps[len(job.taken)].gate else "(its last reply goes here)"

    with (
        opened(setup, recorded, new_id(), order.here) as site,
        rehearsal.played("loop", loop.name, routing, reply) as (folder, router),
    ):
        job = LoopJob(folder, loop, setup.memory, settings, Asker(router), replace(site, gate=None))
        job.drive()
    steps = ", ".join(f"{step.id} (runs `{step.run.strip()}`)" if step.run else step.id for step in loop.all_steps)
    where = "on a branch of its own" if loop.worktree else "in your checkout, after a snapshot"
    return rehearsal.preview(
        routing, f"The steps, up to {settings.max_iters} time(s): {steps}. Its work lands {where}."
    )


@contextmanager
def opened(
    setup: Setup, recorded: Recorded, name: str, here: Path, instead: Mapping[str, Reviewer] = {}
) -> Iterator[Site]:
    repository, start, settings = recorded.repository, recorded.start, recorded.settings
    project = Project.find(repository, settings, start.base, here)
    for note in (*finish.notices(project), *start.notes):
        log.warning("%s", note)
    protected = (*settings.protected, f"/{setup.loop.memory_file}")
    with Worktree.open(repository, setup.head, name, protected, settings.scope) as worktree, ExitStack() as stack:

        @cache
        def gate() -> Gate:
            return replace(stack.enter_context(Gate.open(worktree, start.base, project, settings)), instead=instead)

        yield Site(start.base, worktree, project, gate)


def _resolved(order: Order, repository: Git) -> tuple[Setup, Recorded]:
    known_secrets.guard(repository)
    loop, head, notes = order.loop, repository.commit_of("HEAD"), [*order.loop.warnings()]
    settings = order.settings.model_copy(update={"max_iters": order.iterations or loop.budget.max_iterations})
    policy_of(settings)
    check_scope(repository, head, settings.scope)
    for step in loop.steps:
        if leaks.find("\n".join((step.prompt, step.role, step.run))):
            raise BadInput(f"the step {step.id} seems to hold a secret. Keep it in a file that --env names.")
    if loop.worktree and (
        dirty := [path for path in Snapshot.of(repository).paths if not path.startswith(".loopflow/")]
    ):
        notes.append(f"With `worktree: true` it starts from HEAD, without your {len(dirty)} uncommitted change(s).")
    base, withheld = (head, []) if loop.worktree else checkout.snapshot(repository, head)
    if withheld:
        notes.append(leaks.redact(f"The loop works without the secrets in {', '.join(withheld)}."))
    setup = Setup(loop=loop, memory=memory.recalled(repository.root, loop), head=head)
    start = Start(
        base=base,
        model_flags=(*loop.model_flags, *order.models),
        checkout=leaks.redact(str(repository.root)),
        target=repository.branch_of("HEAD"),
        notes=tuple(notes),
    )
    return setup, Recorded(repository, start, settings)
