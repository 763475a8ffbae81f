"""loopdev follow"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from loopdev import settings
from loopdev.cli import options
from loopdev.cli.display import ending


def follow(
    context: Context,
    wanted: Annotated[
        str | None,
        Argument(
            metavar="PR|BRANCH",
            help="A pull request's number or address, or a branch.  [default: the current one, or the last run's]",
        ),
    ] = None,
    budget: options.Budget = None,
    watch: Annotated[
        bool, Option("--watch", help="Wait for more, until it is merged, closed or out of money. The cap is for all.")
    ] = False,
    every: Annotated[
        int, Option(metavar="SECONDS", min=1, max=86_400, help="How often --watch looks at the pull request.")
    ] = 60,
    retry: Annotated[bool, Option("--retry", help="Try again what an earlier run gave up on.")] = False,
    base: Annotated[
        str | None, Option(metavar="BRANCH", help="What a branch without a pull request is to be merged into.")
    ] = None,
    min_score: options.MinScore = None,
    effort: Annotated[
        str | None, Option(metavar="LEVEL", help="minimal, moderate or maximum, as for a run.  [default: moderate]")
    ] = None,
    models: options.Models = None,
    scope: options.Scope = None,
    allow_edit: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Let this run write these protected files or tool settings. Repeatable."),
    ] = None,
    accept: options.Accept = None,
    python: options.Python = None,
    env_file: options.Env = None,
    max_iters: options.MaxIters = None,
    patience: options.Patience = None,
    checks: options.Checks = None,
    test_command: options.TestCommand = None,
    services: options.Services = None,
    allow_ports: options.AllowPorts = None,
    wait: options.Wait = False,
    no_memory: options.NoMemory = False,
    on_finish: options.OnFinish = None,
    run_dir: options.RunDir = None,
    detach: options.Detach = False,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Address a pull request's reviews, failed CI and conflicts.

    It pushes only what passed the gate, never by force, and never merges the pull request.

    \b
    Examples:
      loopdev follow 42 --budget 1.00
      loopdev follow feat/bulk-discount --budget 0
      loopdev follow --watch --budget 3.00
    """
    from loopdev.cli import background
    from loopdev.jobs.follow import request, starting
    from loopdev.workspace.git import Git

    flags = {
        **{"budget": budget, "score": min_score, "effort": effort, "scope": scope, "python": python},
        **{"env_file": env_file, "max_iters": max_iters, "patience": patience, "checks": checks, "wait": wait or None},
        **{"test_command": test_command, "services": services, "allow_ports": allow_ports, "on_finish": on_finish},
        **{"accepted": settings.acceptances(accept), **options.memory(None, off=no_memory)},
    }
    settings.of(flags, "--{flag}")  # a bad flag is refused before the forge is asked
    repository = Git.around(Path.cwd())
    followed = request.resolve(repository, wanted, base)
    followed = followed.model_copy(update={"watch": watch, "every": every, "retry": retry})
    kind = starting.requested(repository, followed, flags, models or (), allow_edit or ())
    if detach:
        if last := starting.to_continue(kind, run_dir)[0]:
            background.start(context.obj, last.path, as_json=as_json)
        background.start_run(context.obj, kind.home, run_dir, as_json=as_json)
    ending.end_run(starting.run(kind, run_dir), as_json=as_json)
