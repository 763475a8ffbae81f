"""Code: one unit a request, then repairs up the ladder until the free checks have nothing left to say."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from loopdev import progress
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages import file_operations, plan
from loopdev.jobs.feature.stages.code_request import CodeRequest, PushedBack, short_name
from loopdev.jobs.feature.stages.units import for_findings, is_words, with_docstrings
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import function_of
from loopdev.ledger.documents import Design, Unit
from loopdev.router.consult import Unanswered
from loopdev.router.models import Role
from loopdev.scorer.progress import Scored, Standing, compare
from loopdev.scorer.report import Finding, Report
from loopdev.workspace import paths

log = logging.getLogger(__name__)

# Rounds on a rung that costs nothing. A fresh sample has its whole prompt in the model's cache, so it is far quicker
# than a repair, and a small model that sees its own mistake tends to repeat it.
SAMPLING = ("fresh", "fresh", "fresh", "repair") * 2
REPAIRING = ("repair",) * 4  # where there are several units, and starting one afresh could discard others' work
FRESH_HEAT = 0.8
MAX_UNITS_A_ROUND = 3
MAX_PUSH_BACKS = 2  # in an attempt
MAX_REPAIR_SECONDS = 1800


@dataclass(frozen=True)
class _Candidate:
    """`thorough`: it passed the quick checks, so its report is the full one."""

    tree: str
    undone: tuple[Unit, ...]
    scored: Scored
    thorough: bool

    @property
    def objections(self) -> list[Finding]:
        return [finding for finding in self.scored.report.findings if finding.severity.blocks or finding.insecure]

    @property
    def is_insecure(self) -> bool:
        return any(finding.insecure for finding in self.objections)

    @property
    def settled(self) -> bool:
        return not (self.undone or self.scored.report.tests.red or self.objections)

    def worse_than(self, other: "_Candidate") -> bool:
        ours, theirs = ((c.scored.report.floors_intact, -len(c.undone), c.thorough) for c in (self, other))
        return ours < theirs if ours != theirs else compare(self.scored, other.scored) is Standing.WORSE


@dataclass
class _Search:
    """Where the repairs of `units` stand. The next one starts from `current`, and `later` are written after them."""

    units: list[Unit]
    later: tuple[Unit, ...]
    best: _Candidate
    current: _Candidate
    failed: set[tuple[str, ...]] = field(default_factory=set)  # the gists of candidates with red tests
    samples_repeat: bool = False

    def consider(self, candidate: _Candidate, gist: tuple[str, ...]) -> None:
        if candidate.scored.report.tests.red:
            self.failed.add(gist)
        if not candidate.worse_than(self.best):
            self.best = candidate
        self.current = candidate if candidate.scored.report.tests.green else self.best


@dataclass(frozen=True)
class _Try:
    round: int
    index: int  # among the units of its round
    rung: int
    fresh: bool


def _code(units: Sequence[Unit]) -> list[Unit]:
    return [unit for unit in units if not paths.is_prose(unit.file)]


@dataclass
class Coder:
    """`tree` and `undone` are always the best so far, so that whatever ends the attempt loses nothing."""

    run: Run
    design: Design
    key: str
    work: Work
    tree: str | None = field(default=None, init=False)
    undone: tuple[Unit, ...] | None = field(default=None, init=False)
    replanned: dict[Unit, tuple[Unit, ...]] = field(default_factory=dict, init=False)
    _later: tuple[Unit, ...] = field(default=(), init=False)
    _remarks: dict[str, list[str]] = field(default_factory=dict, init=False)  # on each unit's last reply, by its label

    def implement(self, units: Sequence[Unit], planned: Sequence[Unit] = (), fixing: Report | None = None) -> bool:
        """Write `units`, repair, and say whether the checks are content with the code.

        In a correction, `planned` are the original units and `fixing` what was wrong.
        """
        self.run.worktree.switch(self.work.tree)
        units = list(with_docstrings(self.run, units))
        everything = list({unit.label: unit for unit in (*planned, *units)}.values())
        pending = [*self.work.undone, *(unit for unit in units if unit not in self.work.undone)]
        self.tree, self.undone = self.work.tree, self.work.undone if fixing else tuple(pending)
        self._later = tuple(filter(self._can_wait, pending))
        self._draft(pending, [unit for unit in pending if unit not in self._later], everything, fixing)
        editable = self._repairable(everything)
        # A correction's unit describes a fix, which is not enough to write the code afresh from.
        settled = self._repair(editable, sampling=len(_code(editable)) == 1 and not (fixing and units))
        self._draft(pending, self._later, everything, fixing)
        return settled

    def commit(self, message: str) -> Work:
        work = self.work if self.undone is None else replace(self.work, undone=self.undone)
        return self.run.commit(work, self.tree or work.tree, message)

    def _repairable(self, units: list[Unit]) -> list[Unit]:
        """Those whose file was not deleted or moved. The work that is left on any other is dropped too."""
        assert self.tree
        had = self.run.worktree.git.files(self.work.tree)
        has = self.run.worktree.git.files(self.tree)
        gone = {unit.file for unit in units if unit.file in had or self.run.gate.base.has(unit.file)} - has.keys()
        self.undone = tuple(unit for unit in self.undone or () if unit.file not in gone)
        self._later = tuple(unit for unit in self._later if unit.file not in gone)
        return [unit for unit in units if not (unit.is_file_operation or unit.file in gone)]

    def _can_wait(self, unit: Unit) -> bool:
        """Words come after the repairs, so that a local coder and a local writer are each loaded once."""
        router = self.run.models.router
        if (
            unit.is_file_operation
            or not (self.run.has_review and is_words(unit))
            or "doctest" in unit.behaviour.lower()
        ):
            return False
        tested = any(unit.file.rpartition("/")[2] in self.run.repo.text(file) for file in self.work.frozen.files)
        coder, writer = (router.model(role, 0) for role in (Role.CODE, Role.WRITER))
        return coder != writer and coder.backend == writer.backend == "ollama" and not tested

    def _draft(self, pending: list[Unit], units: Sequence[Unit], everything: list[Unit], fixing: Report | None) -> None:
        for unit in units:
            number = pending.index(unit) + 1
            action = "Delete" if unit.delete else "Move" if unit.move_to else "Code"
            progress.stage(f"{action}: {unit.label} ({number} of {len(pending)})")
            key = f"{self.key}/{number}"
            try:
                self._first_draft(key, unit, everything, fixing, may_refuse=self._may_refuse(unit))
            except PushedBack as why:
                for index, each in enumerate(self._replan(key, unit, everything, str(why))):
                    self._first_draft(f"{key}.{index}", each, everything, fixing, may_refuse=False)

    def _may_refuse(self, unit: Unit) -> bool:
        planner = Role.PLAN in self.run.models.router.routing.routes and not unit.given
        return planner and not is_words(unit) and len(self.replanned) < MAX_PUSH_BACKS

    def _replan(self, key: str, unit: Unit, everything: list[Unit], why: str) -> tuple[Unit, ...]:
        """`everything` is brought up to date."""
        others = [each for each in everything if each != unit]
        self.replanned[unit] = instead = plan.pushed_back(
            self.run, self.design, key, unit, others, why, self.work.frozen.files
        )
        everything[:] = {each.label: each for each in (*others, *instead)}.values()
        self.undone = (*(each for each in self.undone or () if each != unit), *instead)
        return instead

    def _first_draft(
        self, key: str, unit: Unit, everything: list[Unit], fixing: Report | None, *, may_refuse: bool
    ) -> None:
        assert self.tree
        if unit.is_file_operation:
            self._written(unit, file_operations.applied(self.run.worktree, self.tree, unit))
            if unit.move_to:
                self.work = replace(
                    self.work, moved={**self.work.moved, unit.move_to: self.work.path_on_base(unit.file)}
                )
            return
        rungs = [(Role.CODE, rung) for rung in range(len(self.run.models.router.routing.routes[Role.CODE].ladder))]
        if self.run.has_review and is_words(unit):
            rungs.insert(0, (Role.WRITER, 0))
        for role, rung in rungs:
            name = f"{key}/{role}{rung}"
            ask = partial(
                self._ask, name, self.tree, unit, everything, fixing, role=role, rung=rung, may_refuse=may_refuse
            )
            if tree := ask() if role is Role.CODE else self.run.models.optional(name, ask):
                self._written(unit, tree)
                return

    def _written(self, unit: Unit, tree: str) -> None:
        self.tree, self.undone = tree, tuple(each for each in self.undone or () if each != unit)

    def _repair(self, units: list[Unit], *, sampling: bool) -> bool:
        """Rounds up the ladder, until the checks are content. Says whether they are."""
        assert self.tree and self.undone is not None
        later = tuple(unit for unit in self.undone if unit in self._later)
        first = self._tried(self.tree, tuple(unit for unit in self.undone if unit not in later))
        search = _Search(units, later, best=first, current=first)
        if first.scored.report.tests.red:
            search.failed.add(self._gist(first.tree, units))
        deadline = time.monotonic() + MAX_REPAIR_SECONDS
        rounds = list(self._rounds(SAMPLING if sampling else REPAIRING))
        # The extra round is only for what the tools find insecure, which gets a repair however late it is.
        for number, (rung, fresh) in enumerate([*rounds, (rounds[-1][0], False)], 1):
            if search.samples_repeat and fresh:
                continue
            search.samples_repeat = False
            is_late = number > len(rounds) or self._is_past(deadline, number)
            if search.best.settled or (is_late and not search.current.is_insecure):
                break
            for index, unit in enumerate(self._implicated(search.current, units, number)):
                self._repair_unit(search, unit, _Try(number, index, rung, fresh))
                if search.best.settled:
                    break
            if is_late:
                break
        return search.best.settled

    def _is_past(self, deadline: float, number: int) -> bool:
        """Recorded, so that a resumed run takes the same rounds."""
        return self.run.ledger.step(f"{self.key}/late{number}", lambda: time.monotonic() > deadline, bool)

    def _repair_unit(self, search: _Search, unit: Unit, turn: _Try) -> None:
        """One request, and the checks of its reply."""
        current, units = search.current, search.units
        # Only the one unit of the work can start afresh: for any other, that would discard the work.
        afresh = turn.fresh and not current.scored.report.tests.green and [unit] == _code(units)
        why = "; ".join(current.scored.score.reasons) or "a security finding"
        progress.stage(f"{'Another try' if afresh else 'Repair'} {turn.round}: {unit.label} ({why})")
        if afresh:
            start, report, heat = self._unwritten(unit, current), None, FRESH_HEAT
        else:
            start, report, heat = current.tree, current.scored.report, min(0.2 + 0.2 * turn.round, 0.8)
        key = f"{self.key}/repair{turn.round}.{turn.index}"
        if not (tree := self._ask(key, start, unit, units, report, rung=turn.rung, heat=heat, tries=1)):
            return
        if (gist := self._gist(tree, [*units, unit])) in search.failed and unit not in current.undone:
            log.info("  the same code as before, which is not tested again")
            search.samples_repeat = afresh
            if not afresh:
                self._remarks[unit.label].append("It gave the same code as one that has failed. Change something.")
            return
        search.consider(self._tried(tree, tuple(each for each in current.undone if each != unit)), gist)
        self.tree, self.undone = search.best.tree, (*search.best.undone, *search.later)

    def _gist(self, tree: str, units: list[Unit]) -> tuple[str, ...]:
        """The same for two trees that differ only in comments and layout."""
        self.run.worktree.switch(tree)
        changed = self.run.worktree.git.fields("diff", "--name-only", "-z", self.work.tree, tree)
        texts = {path: self.run.repo.text(path) for path in sorted({*changed, *(unit.file for unit in units)})}

        # A test may read the source, and a tool obeys comments, so a change of the base's own comments is a change.
        def gist(path: str, text: str) -> str:
            if not (language := language_of(path)).has_outlines:
                return text
            original = self.run.gate.base.text(self.work.path_on_base(path))
            dropped = (each for each in language.comments(original) if each not in text)
            return language.meaning(text) + repr(sorted(dropped))

        return tuple(gist(path, text) for path, text in texts.items())

    def _unwritten(self, unit: Unit, current: _Candidate) -> str:
        """The candidate with the unit's file as the base has it."""
        base, old = self.run.gate.base, self.work.path_on_base(unit.file)
        self.run.worktree.switch(current.tree)
        return self.run.worktree.write({unit.file: (base.root / old).read_bytes() if base.has(old) else None})

    def _rounds(self, local: Sequence[str]) -> Iterator[tuple[int, bool]]:
        """The rung of each, and whether it starts afresh. A dear model gets one try where a cheap one gets several."""
        router = self.run.models.router
        paid = 0
        for rung in range(len(router.routing.routes[Role.CODE].ladder)):
            if router.is_local(Role.CODE, rung):
                yield from ((rung, kind == "fresh") for kind in local)
            else:
                paid += 1
                yield from [(rung, False)] * (2 if paid == 1 else 1)

    def _tried(self, tree: str, undone: tuple[Unit, ...]) -> _Candidate:
        """The frozen tests first, and the whole suite only for a candidate that passes them."""
        run, frozen = self.run, self.work.frozen
        if frozen.ids and run.gate.suite.runner.selective:
            quick = _Candidate(
                tree, undone, Scored.of(run.report(tree, frozen, quick=True), run.policy), thorough=False
            )
            if quick.scored.report.tests.red or quick.scored.score.blocking:
                return quick
        return _Candidate(tree, undone, Scored.of(run.report(tree, frozen), run.policy), thorough=True)

    def _implicated(self, current: _Candidate, units: list[Unit], number: int) -> list[Unit]:
        """Those never written, those that findings point into, and those that the failing tests point to."""
        self.run.worktree.switch(current.tree)
        report = current.scored.report
        found = [*current.undone, *for_findings(self.run, current.objections, units)]
        if report.tests.red:
            code = [unit for unit in units if not is_words(unit)]
            failures = "\n".join(
                f"{f.detail}\n{self.run.repo.definition(function_of(f.id))}" for f in report.tests.failures[:10]
            )
            named = [unit for unit in code if re.search(rf"\b{re.escape(short_name(unit))}\b", failures)]
            suspects = named if named and number % 2 else code
            start = (number // 2 * MAX_UNITS_A_ROUND) % len(suspects) if len(suspects) > MAX_UNITS_A_ROUND else 0
            found += suspects[start:] + suspects[:start]
        return list({unit.label: unit for unit in found}.values())[:MAX_UNITS_A_ROUND]

    def _ask(
        self,
        key: str,
        tree: str,
        unit: Unit,
        units: list[Unit],
        report: Report | None,
        *,
        role: Role = Role.CODE,
        rung: int,
        heat: float = 0.2,
        tries: int = 2,
        may_refuse: bool = False,
    ) -> str | None:
        """`tree` with the unit written, or None if no reply could be used."""
        run = self.run
        run.worktree.switch(tree)
        if unit.definition in unit.remove:
            before = run.worktree.read(unit.file)
            return run.worktree.write(
                {unit.file: run.tidied(unit.file, before, language_of(unit.file).without(before, unit.remove))}
            )
        written = report is not None and unit not in (self.undone or ())
        router = run.models.router
        # Recorded, since it decides what a reply may rewrite, and a replay has no model to ask.
        room = run.ledger.step(f"room/{router.model(role, rung)}", partial(router.room, role, rung), int)
        notes = run.journal.recall(f"{self.key}/{unit.label}", f"{unit.label} {unit.behaviour}")
        remarks = self._remarks.setdefault(unit.label, [])
        brief = CodeRequest(run, self.design, self.work, unit, units, report, room, written, notes, may_refuse, remarks)
        prompt = replace(brief.prompt(), temperature=heat)
        try:
            data = run.models.ask(key, role, prompt, brief.read, rung=rung, tries=tries)
        except Unanswered:
            return None
        return tree if data is None else run.worktree.write({unit.file: data})
