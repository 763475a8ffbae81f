"""Split: the planner cuts one large goal into features, each with a scope and what it builds on."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field

from loopdev import progress
from loopdev.editing.repomap import RepoMap
from loopdev.engine import documents, ending, lifecycle, preflight
from loopdev.engine.self_review import SelfReviewing
from loopdev.errors import BadInput, Rejected
from loopdev.jobs.feature.request import MAX_FEATURE, Order, Start
from loopdev.ledger.documents import Record, Words
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt
from loopdev.scorer.stop import Outcome
from loopdev.workspace import paths
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree

MAX_PIECES = 20


class Piece(Record):
    """`after` is the number of an earlier one, from 1."""

    task: Words
    scope: Annotated[tuple[Words, ...], Field(min_length=1, max_length=20)]
    after: int | None = None


class _Pieces(Record):
    jobs: Annotated[tuple[Piece, ...], Field(min_length=1, max_length=MAX_PIECES)]


@dataclass(frozen=True)
class Split:
    """No `pieces` unless its run ended `planned`."""

    folder: RunFolder
    pieces: tuple[Piece, ...]


def split(order: Order, goal: str, start: Start, repository: Git) -> Split:
    """A run of its own, under the order's budget. Raises BadInput before anything is spent."""
    settings = order.settings
    routing, backends = preflight.route([Role.PLAN], order.models, settings, order.budget)
    preflight.announce(routing, order.budget)
    with (
        Worktree.open(repository, start.base, run := new_id()) as worktree,
        RunFolder.start(
            repository.root, None, run=run, job="split", task=goal, budget=order.budget, options={}
        ) as folder,
    ):
        router, repo = lifecycle.router_of(folder, settings, routing, backends), RepoMap(worktree)
        models = SelfReviewing(router, repo, documents.pieces(start.documents))

        def work() -> Ended:
            progress.stage("Split")
            request = f"{goal}\n\n{start.issue.as_data}" if start.issue else goal
            likely = dict.fromkeys(hit.path for hit in repo.ranked(goal, 20))
            code = (repo.listing(8000), *repo.rules(), *(repo.overview(path, 3000) for path in likely))
            prompt = Prompt.render(__package__, "split", code, goal=request, most=MAX_PIECES)
            folder.ledger.step("split", partial(models.record, "split", Role.PLAN, prompt, _Pieces, _checked), _Pieces)
            return ended(Outcome.PLANNED, "the goal was cut into jobs")

        def ended(outcome: Outcome, reason: str) -> Ended:
            command = "loopdev queue " + ("add --split --help" if outcome.exit_code else "confirm")
            return ending.ended(folder, router, outcome, reason, (), ()).model_copy(update={"next_command": command})

        lifecycle.carry_out(folder, models, settings, work, ended, learn=False)
    return Split(folder, made.jobs if (made := folder.ledger.recorded("split", _Pieces)) else ())


def _checked(reply: _Pieces) -> _Pieces:
    for number, piece in enumerate(reply.jobs, 1):
        if piece.after and not 0 < piece.after < number:
            raise Rejected(f"job {number} is after {piece.after}, which is no earlier job")
        if len(piece.task) > MAX_FEATURE:
            raise Rejected(f"the task of job {number} is longer than {MAX_FEATURE:,} characters")
        try:
            paths.is_within("a", piece.scope)
        except BadInput as error:
            raise Rejected(f"job {number}: {error}") from None
    return reply
