"""loopdev queue add, work, status, confirm, cancel, retry, fetch and clear"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from loopdev import leaks, settings
from loopdev.cli import options, worker
from loopdev.cli.display import ending, live, output, questions, queue_table
from loopdev.cli.options.feature import FeatureFlags, spread
from loopdev.currency import dollars
from loopdev.errors import BadInput
from loopdev.scorer.stop import Outcome

if TYPE_CHECKING:
    from loopdev.queue.adding import Adder
    from loopdev.queue.database import Database
    from loopdev.workspace.git import Git

MAX_SLOTS = 64

Numbers = Annotated[list[int] | None, Argument(metavar="[JOB]...", help="Jobs by their numbers.", show_default=False)]


@spread
def add(
    asked: FeatureFlags,
    file: Annotated[
        Path | None, Option("--from", "--from-file", metavar="FILE", help="A job for each line of this file.")
    ] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="A job for each open issue with this label.")] = None,
    after: Annotated[int | None, Option(metavar="JOB", help="Build on that job's branch, once it is ready.")] = None,
    split: Annotated[
        bool, Option("--split", help="Have the planner cut the feature into jobs, for you to confirm.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Confirm those jobs unseen.")] = False,
    address: options.Database = None,
    as_json: options.Json = False,
) -> None:
    """Add jobs. Each is a run, and --budget is the cap of each.

    \b
    Examples:
      loopdev queue add --budget 2.00 --scope src/export/ "add a --json flag to the export command"
      loopdev queue add --budget 2.00 --after 1 "show that flag in the shell's completion"
      loopdev queue add --budget 1.00 --from backlog.txt
      loopdev queue add --budget 2.00 --label loopdev
      loopdev queue add --budget 2.00 --split "let a cart be saved, shared and restored"
    """
    from loopdev.queue import adding

    chosen = settings.load(options.project_root(), {**asked.flags, "database": address})
    if [asked.has_work, file is not None, label is not None].count(True) != 1 or (split and not asked.has_work):
        raise BadInput("give one of: a feature (which --split can cut up), --from FILE, or --label NAME.")
    if chosen.budget is None:
        raise BadInput('each job needs a cap in dollars. Type: loopdev queue add --budget 2.00 "feature"')
    if chosen.database and (asked.env_file or asked.python or asked.vault):
        raise BadInput(
            "--env, --python and --vault name paths on one machine. With --database, give them to `queue work`."
        )
    if chosen.database and asked.allow_ports:
        raise BadInput("--allow-port names a port of one machine. With --database, give it to `queue work`.")
    if split and (asked.tests or asked.files or asked.plan or asked.scope or asked.branch):
        raise BadInput(
            "--split decides each job's files, so it cannot go with --tests, --files, --plan, --scope or --branch."
        )
    tasks = adding.tasks_in(file) if file else []
    with _opened(address, create=True) as (database, repository):
        adder = adding.Adder(database, repository, asked.to_request(chosen), after)
        if split:
            _split(adder, yes=yes, as_json=as_json)
        drafts = adder.drafts_of(tasks) if file else [adder.draft()] if label is None else list(adder.labelled(label))
        for note in drafts[0].spec.start.notes if drafts else ():
            typer.echo(live.harmless(note), err=True)
        _done("Added", database, adder.store(drafts), as_json=as_json)


def work(
    budget: Annotated[
        str | None,
        Option(metavar="USD", help="The queue's one total, with what it has spent.  [default: the stored one]"),
    ] = None,
    slots: Annotated[int, Option("--jobs", "-j", metavar="N", min=1, max=MAX_SLOTS, help="How many at once.")] = 1,
    stay: Annotated[bool, Option("--watch", help="Keep waiting for more jobs.")] = False,
    follow: Annotated[
        bool, Option("--follow", help="Also stay with the jobs' pull requests, until each is merged or closed.")
    ] = False,
    every: Annotated[
        int, Option(metavar="SECONDS", min=1, max=86_400, help="How often --follow looks at the pull requests.")
    ] = 60,
    continuous: options.Continuous = False,
    tasks: options.Tasks = None,
    ollama_requests: Annotated[
        str | None, Option(metavar="N", help="The most requests at once to this worker's Ollama.  [default: 1]")
    ] = None,
    python: options.Python = None,
    env_file: options.Env = None,
    allow_ports: options.AllowPorts = None,
    vault: options.Vault = None,
    on_finish: options.OnFinish = None,
    address: options.Database = None,
    as_json: options.Json = False,
) -> None:
    """Run the jobs, until none is left that can. Exits 0 only if all are ready.

    \b
    Examples:
      loopdev queue work --budget 20.00 --jobs 4
      loopdev queue work --budget 20.00 --follow
      loopdev queue work --watch --database postgresql://loopdev@db.example.com/shop
    """
    own = {"python": python, "env_file": env_file, "vault": vault, "on_finish": on_finish, "allow_ports": allow_ports}
    chosen = settings.load(options.project_root(), {**own, "database": address, "ollama_requests": ollama_requests})
    fed = worker.Continuous(FeatureFlags(), tasks) if continuous or tasks else None
    total = settings.of({"budget": budget}, "--{flag}").budget
    worker.work(total, chosen, fed, slots, stay=stay, follow_every=every if follow else None, as_json=as_json)


def status(address: options.Database = None, as_json: options.Json = False) -> None:
    """Show each job's state, spend, score and branch, and the totals.

    \b
    Examples:
      loopdev queue status
    """
    from loopdev.queue.overview import Overview

    with _opened(address) as (database, _):
        queue_table.show(Overview.of(database), as_json=as_json)


def confirm(numbers: Numbers = None, address: options.Database = None, as_json: options.Json = False) -> None:
    """Queue the jobs that --split proposed, or those that you name.

    \b
    Examples:
      loopdev queue confirm
    """
    from loopdev.queue import jobs

    with _opened(address) as (database, _):
        _done("Confirmed", database, jobs.confirm(database, numbers or ()), as_json=as_json)


def cancel(
    numbers: Numbers = None,
    everything: Annotated[bool, Option("--all", help="Every job that has not ended.")] = False,
    address: options.Database = None,
    as_json: options.Json = False,
) -> None:
    """Cancel jobs. One that is running buys nothing more, and keeps its work.

    \b
    Examples:
      loopdev queue cancel 3 4
    """
    from loopdev.queue import jobs

    if bool(numbers) == everything:
        raise BadInput("name the jobs, or give --all. To see them, type: loopdev queue status")
    with _opened(address) as (database, _):
        _done("Cancelled", database, jobs.cancel(database, numbers or ()), as_json=as_json)


def retry(
    numbers: Numbers = None,
    budget: Annotated[str | None, Option(metavar="USD", help="A new cap for each, with what it has spent.")] = None,
    note: Annotated[str, Option(metavar="TEXT", help="Your advice for the next attempt.", show_default=False)] = "",
    address: options.Database = None,
    as_json: options.Json = False,
) -> None:
    """Queue jobs again: those that you name, or all that fell short.

    Each goes on from its ledger, so no reply is bought twice.

    \b
    Examples:
      loopdev queue retry
      loopdev queue retry 3 --budget 3.00 --note "the rounding belongs in cart.py"
    """
    from loopdev.engine.preflight import check_note
    from loopdev.queue import jobs
    from loopdev.workspace import known_secrets

    check_note(note)
    cap = settings.of({"budget": budget}, "--{flag}").budget
    with _opened(address) as (database, repository):
        known_secrets.guard(repository)
        _done("Queued", database, jobs.retry(database, numbers or (), cap, leaks.redact(note.strip())), as_json=as_json)


def fetch(numbers: Numbers = None, address: options.Database = None, as_json: options.Json = False) -> None:
    """Bring other machines' runs and branches here.

    `show` and `merge` can then use them.

    \b
    Examples:
      loopdev queue fetch --database postgresql://loopdev@db.example.com/shop
    """
    from loopdev.queue import local_runs

    with _opened(address) as (database, repository):
        _done("Fetched", database, local_runs.fetch(database, repository, numbers or ()), as_json=as_json)


def clear(address: options.Database = None, as_json: options.Json = False) -> None:
    """Put away the ended jobs and the total, to count afresh.

    Their runs and branches stay.

    \b
    Examples:
      loopdev queue clear
    """
    from loopdev.queue import jobs

    with _opened(address) as (database, _):
        _done("Cleared", database, jobs.clear(database), as_json=as_json)


@contextmanager
def _opened(address: str | None, *, create: bool = False) -> Iterator[tuple["Database", "Git"]]:
    from loopdev.queue.database import Database
    from loopdev.workspace.git import Git

    repository = Git.around(Path.cwd())
    with Database.open(repository, settings.load(None, {"database": address}).database, create=create) as database:
        yield database, repository


def _done(verb: str, database: "Database", numbers: Sequence[int], *, as_json: bool, **more: object) -> None:
    from loopdev.queue.overview import Overview

    seen, touched = Overview.of(database), set(numbers)
    if as_json:
        jobs = [seen.job_json(job) for job in seen.jobs if job.id in touched]
        output.print_json({"format": 1, "ids": numbers, "jobs": jobs, "next_command": seen.next_command, **more})
    else:
        output.say(f"{verb} {queue_table.named(numbers)}.\nNext    {seen.next_command}")


def _split(adder: "Adder", *, yes: bool, as_json: bool) -> NoReturn:
    from loopdev.queue import jobs

    folder, numbers = adder.split()
    if not numbers:
        ending.end_run(folder, as_json=as_json)
    live.rest()
    with adder.database.begin() as c:
        proposed = [jobs.one(c, number) for number in numbers]
    for job in proposed:
        after = f", after job {job.after}" if job.after else ""
        typer.echo(live.harmless(f"\nJob {job.id}{after}, in {' '.join(job.scope)}:\n{job.task}"), err=True)
    for said in folder.summary().self_reviews:
        typer.echo(live.harmless(f"\nThe planner, of its own work: {said}"), err=True)
    spent, each = folder.ledger.spent, adder.request.budget
    typer.echo(f"\nThat plan cost {dollars(spent)}. Each of its jobs may spend {dollars(each)}.", err=True)
    if agreed := yes or questions.agrees("Queue them?"):
        jobs.confirm(adder.database, numbers)
    outcome = Outcome.PLANNED if agreed else Outcome.NEEDS_INPUT
    more = {"outcome": outcome, "spent_usd": float(spent), "run_dir": str(folder.path)}
    _done("Added" if agreed else "Proposed", adder.database, numbers, as_json=as_json, **more)
    raise typer.Exit(outcome.exit_code)


ABOUT = "Work through many features under one budget."
COMMANDS: dict[str, Callable[..., None]] = {
    each.__name__: each for each in (add, work, status, confirm, cancel, retry, fetch, clear)
}
