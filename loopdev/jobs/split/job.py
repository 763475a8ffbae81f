"""Split: the planner cuts one large goal into features, each with a scope and what it builds on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from pydantic import Field

from loopdev import progress
from loopdev.editing.repomap import RepoMap
from loopdev.engine import documents, ending
from loopdev.engine.kind import JobKind, Opening
from loopdev.engine.preflight import MAX_FEATURE
from loopdev.engine.self_review import SelfReviewing
from loopdev.errors import BadInput, Rejected
from loopdev.jobs.feature.request import Start
from loopdev.ledger.documents import Record, Words
from loopdev.ledger.events import Ended
from loopdev.ledger.folder import RunFolder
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


@dataclass
class SplitKind(JobKind):
    """Its task is the goal."""

    name = "split"

    repository: Git
    start: Start
    repo: RepoMap = field(init=False)

    def roles(self) -> list[Role]:
        return [Role.PLAN]

    @contextmanager
    def open(self, opening: Opening) -> Iterator[None]:
        with Worktree.open(self.repository, self.start.base, opening.run_id) as worktree:
            self.repo = RepoMap(worktree)
            yield

    def work(self) -> Outcome:
        progress.stage("Split")
        repo, issue = self.repo, self.start.issue
        models = SelfReviewing(self.router, repo, documents.pieces(self.start.documents))
        goal = f"{self.task}\n\n{issue.as_data}" if issue else self.task
        likely = dict.fromkeys(hit.path for hit in repo.ranked(self.task, 20))
        code = (repo.listing(8000), *repo.rules(), *(repo.overview(path, 3000) for path in likely))
        prompt = Prompt.render(__package__, "split", code, goal=goal, most=MAX_PIECES)
        self.folder.ledger.step("split", partial(models.record, "split", Role.PLAN, prompt, _Pieces, _checked), _Pieces)
        return Outcome.PLANNED

    def finish(self, outcome: Outcome) -> Ended:
        return self.ending(outcome, "the goal was cut into jobs")

    def ending(self, outcome: Outcome, reason: str) -> Ended:
        ended = ending.ended(self.folder, self.router, outcome, reason, (), ())
        command = "loopdev queue " + ("add --split --help" if outcome.exit_code else "confirm")
        return ended.model_copy(update={"next_command": command})


def pieces_of(folder: RunFolder) -> tuple[Piece, ...]:
    """There are none unless the run ended `planned`."""
    return made.jobs if (made := folder.ledger.recorded("split", _Pieces)) else ()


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
