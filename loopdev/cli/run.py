"""loopdev run"""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from loopdev import settings
from loopdev.cli import ending, options, places
from loopdev.cli.terminal import Terminal
from loopdev.errors import BadInput

log = logging.getLogger(__name__)


def run(
    context: Context,
    feature: Annotated[
        str | None, Argument(metavar='"FEATURE"', help="What to build or mend, in your own words.")
    ] = None,
    budget: options.Budget = None,
    min_score: options.MinScore = None,
    effort: Annotated[
        str | None,
        Option(
            metavar="LEVEL",
            help="minimal: no review. moderate: review and judge. maximum: also mutation and a trial user."
            "  [default: moderate]",
        ),
    ] = None,
    models: options.Models = None,
    tests: options.Tests = None,
    files: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="The files to change, in place of Locate and Plan.")
    ] = None,
    prompt_file: options.PromptFile = None,
    documents: options.Context = None,
    understanding: Annotated[
        Path | None, Option(metavar="PATH", help="What `loopdev understand` wrote, or a folder of such documents.")
    ] = None,
    plan_only: Annotated[bool, Option("--plan-only", help="Stop at a PLAN.md that you can edit.")] = False,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Carry out this plan.")] = None,
    approvals: Annotated[
        bool, Option("--gate", help="Wait for your approval of the rubric and of each iteration.")
    ] = False,
    no_questions: options.NoQuestions = False,
    scope: options.Scope = None,
    workspace: Annotated[
        str | None, Option(metavar="NAME", help="Work in workspaces/NAME, a new project if it is not there.")
    ] = None,
    init_from: Annotated[str | None, Option(metavar="PATH|URL", help="Make the workspace as a clone of this.")] = None,
    follows: Annotated[bool, Option("--continue", help="Follow up the last run, on its branch.")] = False,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="The new branch, or with --continue the old one.")
    ] = None,
    issue: Annotated[int | None, Option(metavar="N", min=1, help="Claim this issue, and resolve it.")] = None,
    gitlab_issue: Annotated[int | None, Option(metavar="N", min=1, help="The same, on GitLab.")] = None,
    gitlab_remote: Annotated[str | None, Option(metavar="NAME|URL", help="The remote that is the GitLab.")] = None,
    push: Annotated[bool, Option("--push", help="Push the ready branch, and open no pull request.")] = False,
    request: Annotated[
        bool, Option("--pr", help="Insist on a pull request. With no feature: for the last run.")
    ] = False,
    gitlab_mr: Annotated[bool, Option("--gitlab-mr", help="The same, on GitLab.")] = False,
    base: Annotated[str, Option(metavar="REV", help="The commit to start from.")] = "HEAD",
    include_dirty: Annotated[
        bool, Option("--include-dirty", help="Start from your uncommitted work. It becomes the branch's first commit.")
    ] = False,
    python: options.Python = None,
    env_file: options.Env = None,
    max_iters: options.MaxIters = None,
    patience: options.Patience = None,
    checks: options.Checks = None,
    test_command: options.TestCommand = None,
    lenses: options.Lenses = None,
    no_merge_pr: options.NoPullRequest = False,
    on_finish: options.OnFinish = None,
    wait: options.Wait = False,
    run_dir: options.RunDir = None,
    vault: options.Vault = None,
    no_memory: options.NoMemory = False,
    detach: options.Detach = False,
    dry_run: options.DryRun = False,
    reports: options.Reports = None,
    rubric: options.Rubric = None,
    dry_cost: Annotated[
        str | None, Option(metavar="USD", help="What a report without cost_usd costs.  [default: 0.01]")
    ] = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Take one feature from a sentence to a pull request.

    \b
    Examples:
      loopdev --budget 2.00 --score 90 "add a --json flag to the export command"
      loopdev --budget 0 --effort minimal --tests tests/test_slug.py --files slug.py "add slugify"
      loopdev --budget 2.00 --issue 42
      loopdev --budget 2.00 --workspace fib --effort maximum "a program that prints Fibonacci numbers"
      loopdev --dry-run --budget 2.00 "add a --json flag to the export command"
      loopdev --dry-run --budget 1 --reports r1.json r2.json
    """
    flags = {"budget": budget, "score": min_score, "effort": effort, "max_iters": max_iters, "patience": patience}
    more: dict[str, object] = {"dry_cost": dry_cost, "checks": checks, "test_command": test_command, "lenses": lenses}
    more |= {"python": python, "scope": scope, "env_file": env_file, "on_finish": on_finish, "wait": wait or None}
    more |= {"questions": False if no_questions else None, **options.memory(vault, off=no_memory)}
    more |= (publishing := options.publishing(local=no_merge_pr, push=push, request=request or gitlab_mr))
    if issue and gitlab_issue:
        raise BadInput("a run resolves one issue. Give --issue or --gitlab-issue.")
    feature, issue = options.task(feature, prompt_file), issue or gitlab_issue
    idle = not (feature or issue or plan or reports or dry_run)
    gitlab = gitlab_remote or ("" if gitlab_issue or gitlab_mr else None)
    with places.entered(workspace, init_from, create=bool(init_from) or not idle, for_good=not dry_run) as where:
        here = where or Path.cwd()
        chosen = settings.load(home := settings.home_of(here), {**flags, **more})
        if idle and publishing.get("push"):
            places.publish(here, branch, gitlab, publishing, as_json=as_json)
        if idle and init_from:
            places.announce(here, as_json=as_json)
        if chosen.budget is None:
            raise BadInput(
                'a run needs a cap in dollars. Type: loopdev --budget 2.00 "feature" (0 uses only local models)'
            )
        if reports and not dry_run:
            raise BadInput("--reports needs --dry-run. Type: loopdev --dry-run --budget 1 --reports r1.json r2.json")
        if rubric and not reports:
            raise BadInput('--rubric is for prose. Type: loopdev write DRAFT "brief" --budget 2.00 --rubric NAME')
        if dry_run and not (reports or feature or issue or plan):
            raise BadInput('--dry-run needs a feature or --reports. Type: loopdev --dry-run --budget 2.00 "feature"')
        if reports:
            from loopdev.driver import reports as job

            ending.end_run(job.run(reports, rubric, chosen, chosen.budget, home, run_dir), as_json=as_json)

        from loopdev.cli import background
        from loopdev.driver.launch import launch
        from loopdev.driver.order import Order
        from loopdev.driver.origin import Whence
        from loopdev.workspace.git import Git

        order = Order(
            *(feature, chosen.budget, chosen, tuple(models or ())),
            tests=tuple((where or Path()) / path for path in tests or ()),
            files=tuple((where or Path()) / path for path in files or ()),
            base=base,
            run_dir=run_dir,
            include_dirty=include_dirty,
            here=here,
            understanding=(understanding,) if understanding else (),
            context=tuple(documents or ()),
            plan=plan,
            plan_only=plan_only,
            approvals=approvals,
            whence=Whence(branch, follows, issue, gitlab),
            person=Terminal(questions=chosen.questions),
        )
        if dry_run:
            from loopdev.cli.preview import show
            from loopdev.driver.preview import preview

            show(preview(order, Git.around(here)), as_json=as_json)
        if detach:
            background.start_run(context.obj, home, run_dir, as_json=as_json)
        if os.environ.get("CLAUDECODE"):
            log.warning("Claude Code ends a command at its time limit. With --detach, the run outlives it.")
        ending.end_run(launch(order, Git.around(here)), as_json=as_json, where=where)
