"""Code: a first draft of each unit in one reply, and then the repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from loopdev import progress
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages import code_turns, file_operations, plan, written
from loopdev.jobs.feature.stages.candidates import Candidate, Search
from loopdev.jobs.feature.stages.code_reply import UnitWriter
from loopdev.jobs.feature.stages.code_request import PushedBack
from loopdev.jobs.feature.stages.dead_ends import Tries
from loopdev.jobs.feature.stages.kept_back import Screen
from loopdev.jobs.feature.stages.repairs import Repairs, code_in
from loopdev.jobs.feature.stages.units import is_words, with_docstrings
from loopdev.languages.registry import language_of
from loopdev.ledger.documents import Design, Unit
from loopdev.router.models import Role
from loopdev.scorer.report import Report

MAX_PUSH_BACKS = 2  # in an attempt


@dataclass(frozen=True)
class DeadEnd:
    """Where the repairs stopped for a diagnosis, and the rung that goes on after it."""

    candidate: Candidate
    next_rung: int


@dataclass
class Coder:
    """`tree` and `undone` are always the best so far, so that whatever ends the attempt loses nothing.

    From `implement` on, its trees lack the kept-back tests, and `commit` puts those back.
    """

    run: Run
    design: Design
    iteration: int
    work: Work
    tries: Tries
    after: DeadEnd | None = None  # the one that it goes on from
    tree: str = field(default="", init=False)
    undone: tuple[Unit, ...] = field(default=(), init=False)
    dead_end: DeadEnd | None = field(default=None, init=False)
    replanned: dict[Unit, tuple[Unit, ...]] = field(default_factory=dict, init=False)
    _push_backs: int = field(default=0, init=False)
    _optional: set[Unit] = field(default_factory=set, init=False)  # a correction's, which no finding will ask for
    _later: tuple[Unit, ...] = field(default=(), init=False)
    _asked: list[str] = field(default_factory=list, init=False)  # the labels of the units that were drafted
    _writer: UnitWriter = field(init=False)
    _screen: Screen = field(init=False)

    @property
    def key(self) -> str:
        return f"code/{self.iteration}/diagnosed" if self.after else f"code/{self.iteration}"

    def implement(self, units: Sequence[Unit], planned: Sequence[Unit] = (), fixing: Report | None = None) -> bool:
        """Write `units`, repair, and say whether the checks are content with the code.

        In a correction, `planned` are the original units and `fixing` what was wrong.
        """
        self._screen = screen = Screen(self.run, self.work)
        self.work, fixing = replace(self.work, tree=screen.hidden(self.work.tree)), fixing and screen.masked(fixing)
        self.tree, self.undone = self.work.tree, self.work.undone
        self.run.worktree.switch(self.tree)
        units = list(with_docstrings(self.run, units))
        self.replanned |= file_operations.following(units, (*planned, *self.undone))
        planned, left = self.as_replanned(planned), self.as_replanned(self.undone)
        pending = sorted(dict.fromkeys((*left, *units)), key=lambda unit: not unit.is_file_operation)
        everything = list({unit.label: unit for unit in (*planned, *units)}.values())
        self._writer = UnitWriter(self.run, self.design, self.key, self.work, everything)
        self._optional = {*units} - {*left} if fixing else set()
        self.undone = tuple(pending) if self.run.has_turns or not fixing else left
        self._later = tuple(filter(self._can_wait, pending))
        self._draft(pending, [unit for unit in pending if unit not in self._later], fixing)
        # A correction's unit describes a fix, which is not enough to write the code afresh from.
        settled = self._repair(may_sample=not (fixing and units) and not self.run.is_repair)
        if not self.dead_end:
            self._draft(pending, self._later, fixing)
        return settled

    def commit(self, message: str) -> Work:
        if not self.tree:
            return self.work
        undone = tuple(unit for unit in self.undone if unit not in self._optional)
        work = replace(self.work, tree=self._screen.work.tree, undone=undone)
        tree = work.tree if self.tree == self.work.tree else self._screen.restored(self.tree)
        return self.run.commit(work, tree, message)

    def as_replanned(self, units: Sequence[Unit]) -> tuple[Unit, ...]:
        return tuple(each for unit in units for each in self.replanned.get(unit, (unit,)))

    def _repair(self, *, may_sample: bool) -> bool:
        units = [unit for unit in self._writer.units if not unit.is_file_operation]
        later = tuple(unit for unit in self.undone if unit in self._later)
        search = Search(self.run, self.work, units)
        search.start(self.tree, tuple(unit for unit in self.undone if unit not in later))
        repairs = Repairs(self.key, self.iteration, search, self._writer, self.tries, self._optional)
        try:
            next_rung = repairs.climb(
                self.after.next_rung if self.after else 0,
                sampling=may_sample and len(code_in(units)) == 1,
                may_stop=self.run.has_review and not self.after,
            )
        finally:
            self.tree, self.undone = search.best.tree, (*search.best.undone, *later)
        self.dead_end = DeadEnd(search.best, next_rung) if next_rung else None
        return search.best.settled

    def _can_wait(self, unit: Unit) -> bool:
        """Words come after the repairs, so that a local coder and a local writer are each loaded once."""
        router = self.run.models.router
        if unit.is_file_operation or unit.run or "doctest" in unit.behaviour.lower():
            return False
        if not (self.run.has_review and is_words(unit)):
            return False
        tested = any(unit.file.rpartition("/")[2] in self.run.repo.text(file) for file in self.work.frozen.files)
        coder, writer = (router.model(role, 0) for role in (Role.CODE, Role.WRITER))
        return coder != writer and coder.is_local and writer.is_local and not tested

    def _draft(self, pending: list[Unit], units: Sequence[Unit], fixing: Report | None) -> None:
        for unit in units:
            number = pending.index(unit) + 1
            action = "Delete" if unit.delete else "Move" if unit.move_to else "Generate" if unit.run else "Code"
            progress.stage(f"{action}: {unit.label} ({number} of {len(pending)})")
            key = f"{self.key}/{number}"
            try:
                self._first_draft(key, unit, fixing, may_refuse=self._may_refuse(unit))
            except PushedBack as why:
                for index, each in enumerate(self._replan(key, unit, str(why))):
                    self._first_draft(f"{key}.{index}", each, fixing, may_refuse=False)

    def _may_refuse(self, unit: Unit) -> bool:
        planner = Role.PLAN in self.run.models.router.routing.routes and not unit.given
        return planner and not is_words(unit) and self._push_backs < MAX_PUSH_BACKS

    def _replan(self, key: str, unit: Unit, why: str) -> tuple[Unit, ...]:
        others = [each for each in self._writer.units if each != unit]
        instead = plan.pushed_back(self.run, self.design, key, unit, others, why, self.work.frozen.files)
        self.replanned[unit], self._push_backs = instead, self._push_backs + 1
        self._writer.units = list({each.label: each for each in (*others, *instead)}.values())
        self.undone = (*(each for each in self.undone if each != unit), *instead)
        return instead

    def _first_draft(self, key: str, unit: Unit, fixing: Report | None, *, may_refuse: bool) -> None:
        if unit.is_file_operation:
            tree = self._move_or_delete(unit)
        elif unit.run:
            tree = self._generate(unit)
        else:
            tree = self._write(key, unit, fixing, may_refuse=may_refuse)
        if tree:
            self.tree, self.undone = tree, tuple(each for each in self.undone if each != unit)

    def _move_or_delete(self, unit: Unit) -> str | None:
        if unit.move_to:
            moved = {**self.work.moved, unit.move_to: self.work.path_on_base(unit.file)}
            self.work = self._writer.work = replace(self.work, moved=moved)
        return file_operations.applied(self.run.worktree, self.tree, unit)

    def _generate(self, unit: Unit) -> str | None:
        """If the command fails, the rung takes turns, and hears why."""
        turn = code_turns.generate(self.run, self.work, self.tries.next_key(self.iteration, "command"), unit, self.tree)
        if written.is_generated(self.run, unit, self.tree, turn):
            return turn.tree
        self._writer.remarks[unit.label] = [f"`{unit.run}` did not write {unit.file}:\n{turn.done[0].result}"]
        return None

    def _write(self, key: str, unit: Unit, fixing: Report | None, *, may_refuse: bool) -> str | None:
        """What the first rung cannot write is left to the repairs. Words that follow those climb at once."""
        ladder = self.run.models.router.routing.routes[Role.CODE].ladder
        rungs = [
            (Role.CODE, rung) for rung in range(1 if self.run.has_turns and unit not in self._later else len(ladder))
        ]
        if self.run.has_review and is_words(unit):
            rungs.insert(0, (Role.WRITER, 0))
        may_be_right = unit in self._optional if fixing else self._came_with_another(unit)
        options = {"may_be_right": may_be_right, "may_refuse": may_refuse}
        self._asked.append(unit.label)
        for role, rung in rungs:
            name = f"{key}/{role}{rung}"
            ask = partial(self._writer.write, name, self.tree, unit, fixing, role=role, rung=rung, **options)
            if tree := ask() if role is Role.CODE else self.run.models.optional(name, ask):
                return tree
        return None

    def _came_with_another(self, unit: Unit) -> bool:
        """Whether the reply for another definition of its file has changed this one too, or the imports."""
        same_file = [label for label in self._asked if label.partition("::")[0] == unit.file]
        if is_words(unit) or not same_file:
            return False
        if unit.label in same_file or (
            unit.definition and any(each.startswith(f"{unit.label}.") for each in same_file)
        ):
            return False
        self.run.worktree.switch(self.tree)
        texts = self.run.gate.base.text(self.work.path_on_base(unit.file)), self.run.repo.text(unit.file)
        language = language_of(unit.file)
        parts = {language.show(text, unit.definition) if unit.definition else language.imports(text) for text in texts}
        return len(parts) > 1
