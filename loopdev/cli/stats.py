"""loopdev stats"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.cli.display.output import say
from loopdev.currency import dollars
from loopdev.wording import counted, some_of

if TYPE_CHECKING:
    from loopdev.maintenance.stats import Stats

PAGE = "stats.html"


def stats(
    days: Annotated[
        int | None, Option(metavar="N", min=1, max=36_500, help="Only the runs of the last N days.")
    ] = None,
    html: Annotated[bool, Option("--html", help=f"Write one self-contained page, .loopdev/runs/{PAGE}.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the page here instead.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show what this project's runs cost, and what became of them.

    It also shows what each model earned.

    \b
    Examples:
      loopdev stats
      loopdev stats --days 30 --html
      loopdev stats --json
    """
    from loopdev.ledger.folder import RUNS
    from loopdev.maintenance.stats import Stats
    from loopdev.maintenance.stats_page import page

    home = options.project_root()
    found = Stats.of(home, days)
    data = found.to_json()
    if html or out:
        path = out or home / RUNS / PAGE
        output.write_text(path, page(found, home.name), parents=not out)
        if not (out or (ignore := path.with_name(".gitignore")).exists()):
            output.write_text(ignore, f"/{PAGE}\n/.gitignore\n")
        data["html"] = str(path.absolute())
    if as_json:
        output.print_json(data)
    elif "html" in data:
        say(data["html"])
    else:
        _describe(found, days)


def _describe(found: "Stats", days: int | None) -> None:
    from loopdev.jobs.feature.fate import Fate
    from loopdev.maintenance.stats import money

    if found.unreadable:
        say(f"Left out, since their ledgers cannot be read: {some_of(found.unreadable)}")
    if not found.runs:
        when = f"in the last {counted(days, 'day')}" if days else "yet"
        say(f'No run here has asked a model {when}. To start one, type: loopdev --budget 2.00 "feature"')
        return
    shares = {"ready": found.per(found.ready), "merged": found.per(found.count(Fate.MERGED))}
    each = (f"{dollars(round(usd, 4))} for each {name} run" for name, usd in shares.items() if usd)
    say(f"Runs    {len(found.runs)}: {', '.join(f'{count} {name}' for name, count in found.outcomes.items())}")
    say(f"Ready   {found.ready}: {', '.join(f'{found.count(became)} {became}' for became in Fate)}")
    say(f"Spent   {', '.join((dollars(round(found.spent, 4)), *each))}\n")
    if found.spent:
        roles = ([role, money(usd), f"{usd / found.spent:.0%}"] for role, usd in found.roles.items())
        output.table([["role", "spent", "share"], *roles], numbers_from=1)
        say()
    if found.rungs:
        output.table(list(found.rung_rows()), numbers_from=1)
        say("\nA rung earns what its right wins would have cost on the top model, less what it and its audits cost.")
