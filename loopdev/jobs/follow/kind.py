"""A follow run, for the lifecycle: round after round of a look, one task and its delivery, under one cap."""

import logging
import math
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from time import sleep
from typing import Self, TypeVar

from pydantic import JsonValue

from loopdev import leaks, progress
from loopdev.engine import ending
from loopdev.engine.kind import JobKind, Mode, Opening
from loopdev.engine.preflight import Choose, Routed
from loopdev.engine.resume import Changes
from loopdev.errors import BadInput, LoopdevError
from loopdev.forge.client import ForgeError
from loopdev.forge.lookup import refusing
from loopdev.jobs.feature import prepare
from loopdev.jobs.feature.pipeline import Pipeline
from loopdev.jobs.feature.request import Start
from loopdev.jobs.follow import ci, conclusion, merging, reviews
from loopdev.jobs.follow.deliver import deliver
from loopdev.jobs.follow.look import Looker, is_still_wanted
from loopdev.jobs.follow.records import Done, Look, Made, Task
from loopdev.jobs.follow.request import Followed, Subject
from loopdev.jobs.follow.round import Round
from loopdev.jobs.recorded import Recorded, edits_while_stopped
from loopdev.languages.project import Project
from loopdev.ledger import rounds
from loopdev.ledger.events import DiffSize, Ended
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.rounds import key_in
from loopdev.router.models import Role
from loopdev.router.router import Router
from loopdev.router.routing import NoModelReachable, Routing
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git, GitError

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_ROUNDS = 30  # without --watch, where a busy base could keep a run going for ever
MAX_TRIES = 10  # of a watch to deliver one round, since a push or a reply may be refused for good

TASKS: dict[Task, tuple[str, Callable[[Round], Made]]] = {
    "report": ("Report the CI failures that are not the branch's", ci.report),
    "reapply": ("Put the commit on top of what was pushed meanwhile", merging.reapply),
    "ci": ("Mend the failure in CI", ci.mend),
    "review": ("Address the review", reviews.of_threads),
    "merge": ("Merge the base", merging.merge_base),
}


@dataclass
class FollowKind(JobKind):
    name = "follow"

    repository: Git
    start: Start
    followed: Followed
    here: Path
    subject: Subject = field(init=False)
    project: Project = field(init=False)
    latest: Look = field(default_factory=Look, init=False)

    @classmethod
    def from_ledger(cls, folder: RunFolder, here: Path, *, foreign: bool = False) -> Self:
        started = folder.ledger.started
        repository, start, settings = Recorded.of(folder, here, [cls.name], foreign=foreign)
        common = started.task, started.budget_usd, settings, repository.root, start.model_flags
        return cls(*common, repository, start, Followed.of(started), here)

    def options(self) -> dict[str, JsonValue]:
        return {**prepare.options(self.start, self.settings, self.project), **self.followed.to_json()}

    def roles(self) -> set[Role]:
        return Pipeline.of(self.settings.effort).roles - {Role.TRIAL}

    def route(self, choose: Choose) -> Routed:
        try:
            return super().route(choose)
        except NoModelReachable:  # a merge may need none
            return Routing({}, {}, {}), {}

    @contextmanager
    def open(self, opening: Opening) -> Iterator[None]:
        if self.mode is not Mode.LIVE:
            raise BadInput("a follow run acts on a forge, so it cannot be replayed. To see it, type: loopdev show")
        with refusing(f"{self.followed.name} cannot be followed"):
            self.subject = Subject.of(self.repository, self.followed)
        head, _ = self.subject.checked()
        self.project = Project.find(self.repository, self.settings, head, self.here)
        if self.project.untestable:
            raise BadInput(self.project.untestable)
        self.project.try_services(self.repository, head)
        for note in (*self.project.notices, *self.start.notes):
            log.warning("%s", note)
        yield

    def writes_in(self) -> Iterable[Path]:
        return (self.repository.root,)

    def work(self) -> Outcome:
        ledger, first = self.folder.ledger, len(done_in(self.folder.ledger)) + 1
        for number in count(first):
            if (old := ledger.recorded(key_in(number, "look"), Look)) and not self._is_worth_finishing(number, old):
                self._close(number, Done(made=old.held or Made(carried=old.failures), overtaken=bool(old.held)))
                continue
            self.latest = look = ledger.step(key_in(number, "look"), self._next_look, Look)
            if look.task is None or (number - first >= MAX_ROUNDS and not self.followed.watch):
                self._close(number, Done())
                return conclusion.of(look, done_in(ledger))[0]
            title, task = TASKS[look.task]
            round_ = self._round(number, look, title)
            made = round_.ledger.step("made", partial(task, round_), Made)
            self._close(number, self._patiently(partial(deliver, round_, self.subject, made), MAX_TRIES))
        raise AssertionError("unreachable")

    def finish(self, outcome: Outcome) -> Ended:
        """Its rounds are over, so what helps next is another look, and no resume."""
        ended = self.ending(outcome, conclusion.of(self.latest, done_in(self.folder.ledger))[1])
        command = ["loopdev", "follow", self.followed.name, "--budget", f"{self.folder.ledger.budget:.2f}"]
        words = [*command, "--retry"] if outcome.exit_code else [*command, "--watch"]
        again = shlex.join(words) if self.latest.state == "open" else "loopdev clean"
        notes = (*ended.notes, *conclusion.notes(self.latest, self.followed, has_pushed=bool(ended.pushed)))
        return ended.model_copy(update={"next_command": again, "notes": notes})

    def ending(self, outcome: Outcome, reason: str) -> Ended:
        followed, done = self.followed, done_in(self.folder.ledger)
        pushed = [each for each in done if each.pushed]
        commit, diff = self.latest.head or (pushed[-1].pushed if pushed else None), None
        with suppress(LoopdevError, OSError):
            if commit and self.latest.base:
                fork = self.repository.text("merge-base", commit, self.latest.base)
                diff = DiffSize(**self.repository.size(fork, commit))
        notes = (*(note for each in done for note in each.notes), *self.project.notices, *self.start.notes)
        facts = {"branch": followed.branch, "commit": commit, "diff": diff, "pull_request": followed.url}
        best = next((each.made.best for each in reversed(pushed or done) if each.made.best), None)
        place = f"{followed.remote}/{followed.branch}" if pushed else None
        return ending.ended(self.folder, self.router, outcome, reason, notes, [], best=best, pushed=place, **facts)

    def follow_up(self, ended: Ended) -> str:
        return ended.next_command

    def has_work_left(self, folder: RunFolder) -> bool:
        """The pull request may have more by now."""
        return True

    def before_resume(self, ledger: Ledger, changes: Changes) -> None:
        notes = tuple(edits_while_stopped(self.repository, ledger.started.run))
        self.start = self.start.model_copy(update={"notes": notes})

    def _is_worth_finishing(self, number: int, old: Look) -> bool:
        """For a round that a crash or the cap cut short. Much may have happened since its look."""
        ledger = self.folder.ledger
        if not all(map(self.repository.has, (old.head, old.base))):
            return False
        if key_in(number, "made") in ledger.steps:
            return True
        has_asked = any(key.startswith(rounds.prefix(number)) for key in ledger.reserved)
        return has_asked and is_still_wanted(old, self._patiently(self._looker.look))

    @property
    def _looker(self) -> Looker:
        can_pay = bool(self.router.routing.routes) and self.router.can_afford(Role.CODE)
        return Looker(self.subject, done_in(self.folder.ledger), can_pay)

    def _next_look(self) -> Look:
        """A watch waits here, so that only a look which finds something gets into the ledger."""
        looker, said = self._looker, ""
        progress.stage(f"Looking at {self.followed.url or self.followed.branch}")
        while True:
            self.latest = look = self._patiently(looker.look)
            if look.task or look.state != "open" or not self.followed.watch:
                return look
            if (news := f"Watching: {conclusion.of(look, looker.rounds)[1]}") != said:
                progress.stage(said := news)
            sleep(self.followed.every)

    def _patiently(self, action: Callable[[], T], tries: float = math.inf) -> T:
        """A watch outlasts a forge that is away. `action` must be safe to repeat."""
        for number in count(1):
            try:
                return action()
            except (ForgeError, GitError) as error:
                if not self.followed.watch or number >= tries:
                    raise
                if number == 1:
                    log.warning("This failed, and will be tried again: %s", leaks.redact(str(error)))
            sleep(self.followed.every)
        raise AssertionError("unreachable")

    def _round(self, number: int, look: Look, title: str) -> Round:
        log.info("Round %d: %s", number, title)
        ledger = rounds.ledger_of(self.folder.ledger, number, title, self.settings.max_iters)
        (path := self.folder.path / f"round-{number}").mkdir(exist_ok=True)
        places = self.repository, self.settings, self.start, self.here, RunFolder(path, ledger)
        round_ = Round(number, look, *places, self._router_of(number, ledger))
        round_.refs.keep("head", look.head)
        round_.refs.keep("base", look.base)
        return round_

    def _router_of(self, number: int, ledger: Ledger) -> Router:
        """Ladders that `resume --model` gave before the round began hold from its start."""
        run, router = self.folder.ledger, replace(self.router, ledger=ledger, reroutings=dict(self.router.reroutings))
        began = run.events.index(run.steps[key_in(number, rounds.BEGAN)])
        for name in self.router.reroutings:
            if run.events.index(run.steps[name]) < began:
                router.routing = router.reroutings.pop(name)
        return router

    def _close(self, number: int, done: Done) -> None:
        self.folder.ledger.step(key_in(number, "done"), lambda: done, Done)
        self.folder.render()


def done_in(ledger: Ledger) -> list[Done]:
    """The rounds that are over, in order."""
    return list(ledger.all_recorded("done@", Done).values())


def is_unfinished(ledger: Ledger) -> bool:
    """Whether the run was killed, or stopped within a round."""
    return ledger.ended is None or key_in(len(done_in(ledger)) + 1, "look") in ledger.steps
