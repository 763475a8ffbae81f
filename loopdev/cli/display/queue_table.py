"""How the queue is shown."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from loopdev.cli.display import output
from loopdev.cli.display.output import say
from loopdev.currency import dollars
from loopdev.scorer.score import with_verdict
from loopdev.scorer.stop import Outcome

if TYPE_CHECKING:
    from loopdev.queue.overview import Overview
    from loopdev.queue.trial_results import Trial


def show(seen: "Overview", outcome: Outcome | None = None, *, as_json: bool) -> None:
    """`outcome` is that of `work`."""
    if as_json:
        output.print_json({**seen.to_json(), **({"outcome": outcome} if outcome else {})})
        return
    if seen.jobs:
        say("\n".join([*([""] if outcome else []), *_rows(seen), ""]))
    if outcome:
        output.headline(outcome, seen.tally)
    else:
        say(f"Jobs    {seen.tally}")
    money = seen.money
    if money.total is not None:
        reserved = f", and {dollars(money.reserved)} is reserved" if money.reserved else ""
        say(f"Spent   {dollars(money.spent)} of {dollars(money.total)}{reserved}")
    if seen.workers:
        say(f"Workers {len(seen.workers)}")
    for account, seconds in seen.pauses.items():
        say(f"Paused  {account}, for {seconds:.0f} s more")
    for trial in seen.trials:
        say("\n        ".join(_trial(trial)))
    say(f"Next    {seen.next_command}")


def named(numbers: Sequence[int]) -> str:
    if len(numbers) > 3 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"jobs {numbers[0]} to {numbers[-1]}"
    return f"job{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}" if numbers else "no job"


def _rows(seen: "Overview") -> Iterator[str]:
    """A job's first line fits a terminal, and what has no bound comes under it."""
    cells = [
        [
            str(job.id),
            job.state,
            f"{dollars(job.spent)} of {dollars(job.budget)}",
            "" if job.score is None else with_verdict(job.score, passed=job.state == Outcome.READY),
            output.shortened(job.task),
        ]
        for job in seen.jobs
    ]
    head, *lines = output.aligned([["job", "state", "spent", "score", "task"], *cells])
    yield head
    for line, job in zip(lines, seen.jobs, strict=True):
        yield line
        if job.branch:
            yield f"     {job.branch}, {job.pull_request or f'run {job.run}'}"
        if reason := seen.reason(job):
            yield "     " + reason.replace("\n", "\n     ")


def _trial(trial: "Trial") -> Iterator[str]:
    into = f" into {trial.target}" if trial.target else ""
    if trial.outcome is Outcome.READY:
        yield f"Trial   {named(trial.merged)}, merged{into}: the gate passes, with {trial.score:g}"
    elif trial.merged:
        yield f"Trial   {named(trial.merged)}, merged{into}: the gate does NOT pass: {trial.reason}"
    else:
        yield f"Trial   no merge{into} was checked: {trial.reason}"
    yield from trial.problems
    for each in trial.conflicts:
        other = named(each.others) if each.others else trial.target
        yield f"job {each.job} CONFLICTS with {other}: {', '.join(each.files)}"
