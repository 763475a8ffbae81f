"""Code: one unit a request, then repairs up the ladder until the free checks have nothing left to say."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from loopdev import progress
from loopdev.driver.context import Run, Work
from loopdev.driver.stages import brief
from loopdev.driver.stages.plan import check_writable
from loopdev.errors import Rejected
from loopdev.ledger.documents import Design, Unit
from loopdev.router.consult import Unanswered
from loopdev.router.models import Role
from loopdev.scorer.progress import Scored, Standing, compare
from loopdev.scorer.report import Finding, Report
from loopdev.workspace import edits, merge, outline, paths

LOCAL_REPAIRS = 4  # rounds on a rung that costs nothing
MAX_UNITS_A_ROUND = 3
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
    def settled(self) -> bool:
        return not (self.undone or self.scored.report.tests.red or self.objections)

    def worse_than(self, other: "_Candidate") -> bool:
        ours, theirs = ((c.scored.report.floors_intact, -len(c.undone), c.thorough) for c in (self, other))
        return ours < theirs if ours != theirs else compare(self.scored, other.scored) is Standing.WORSE


@dataclass
class Coder:
    """`tree` and `undone` are always the best so far, so that whatever ends the attempt loses nothing."""

    run: Run
    design: Design
    key: str
    work: Work
    tree: str | None = field(default=None, init=False)
    undone: tuple[Unit, ...] | None = field(default=None, init=False)

    def implement(self, units: Sequence[Unit], planned: Sequence[Unit] = (), fixing: Report | None = None) -> None:
        """Write `units`, then repair. In a correction, `planned` are the original units and `fixing` what was wrong."""
        everything = list({unit.label: unit for unit in (*planned, *units)}.values())
        pending = [*self.work.undone, *(unit for unit in units if unit not in self.work.undone)]
        self.tree, self.undone = self.work.tree, self.work.undone if fixing else tuple(pending)
        for number, unit in enumerate(pending, 1):
            progress.stage(f"Code: {unit.label} ({number} of {len(pending)})")
            if tree := self._first_draft(f"{self.key}/{number}", unit, everything, fixing):
                self.tree, self.undone = tree, tuple(each for each in self.undone if each != unit)
        self._repair(everything)

    def commit(self, message: str) -> Work:
        work = self.work if self.undone is None else replace(self.work, undone=self.undone)
        return self.run.commit(work, self.tree or work.tree, message)

    def _first_draft(self, key: str, unit: Unit, everything: list[Unit], fixing: Report | None) -> str | None:
        assert self.tree
        rungs = [(Role.CODE, rung) for rung in range(len(self.run.models.router.routing.routes[Role.CODE].ladder))]
        if self.run.reviewed and paths.is_prose(unit.file):
            rungs.insert(0, (Role.WRITER, 0))
        for role, rung in rungs:
            name = f"{key}/{role}{rung}"
            ask = partial(self._ask, name, self.tree, unit, everything, fixing, role=role, rung=rung)
            if tree := ask() if role is Role.CODE else self.run.models.optional(name, ask):
                return tree
        return None

    def _repair(self, units: list[Unit]) -> None:
        assert self.tree and self.undone is not None
        best = current = self._tried(self.tree, self.undone)
        deadline = time.monotonic() + MAX_REPAIR_SECONDS
        rungs = list(self._rungs())
        for number, rung in enumerate([*rungs, rungs[-1]], 1):
            late = number > len(rungs) or self.run.ledger.step(
                f"{self.key}/late{number}", lambda: time.monotonic() > deadline, bool
            )
            # However late it is, what the tools find insecure gets a repair before it is scored.
            if best.settled or (late and not any(finding.insecure for finding in current.objections)):
                return
            # A small model that sees its own mistake tends to repeat it, so every other round starts afresh.
            afresh = (
                number % 2 == 0
                and self.run.models.router.is_local(Role.CODE, rung)
                and not current.scored.report.tests.green
            )
            for index, unit in enumerate(self._implicated(current, units, number)):
                why = "; ".join(current.scored.score.reasons) or "a security finding"
                progress.stage(f"Repair {number}: {unit.label} ({why})")
                # Only the one unit of the work can start afresh: for any other, that would discard the work.
                alone = afresh and units == [unit]
                start, report = (self._unwritten(unit), None) if alone else (current.tree, current.scored.report)
                heat = min(0.2 + 0.2 * number, 0.8)
                if tree := self._ask(
                    f"{self.key}/repair{number}.{index}", start, unit, units, report, rung=rung, heat=heat, tries=1
                ):
                    candidate = self._tried(tree, tuple(each for each in current.undone if each != unit))
                    best = best if candidate.worse_than(best) else candidate
                    current = candidate if candidate.scored.report.tests.green else best
                    self.tree, self.undone = best.tree, best.undone
                if best.settled:
                    return
            if late:
                return

    def _unwritten(self, unit: Unit) -> str:
        """The work with the unit's file as the base has it."""
        base = self.run.gate.base
        self.run.worktree.switch(self.work.tree)
        return self.run.worktree.write(
            {unit.file: (base.root / unit.file).read_bytes() if base.has(unit.file) else None}
        )

    def _rungs(self) -> Iterator[int]:
        """The rung of each round. A dear model gets one try where a cheap one gets several."""
        router = self.run.models.router
        paid = 0
        for rung in range(len(router.routing.routes[Role.CODE].ladder)):
            paid += not router.is_local(Role.CODE, rung)
            yield from [rung] * (LOCAL_REPAIRS if router.is_local(Role.CODE, rung) else 2 if paid == 1 else 1)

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
        found = [*current.undone, *units_for(self.run, current.objections, units)]
        if report.tests.red:
            code = [unit for unit in units if not paths.is_prose(unit.file)]
            failures = "\n".join(
                f"{f.detail}\n{self.run.repo.definition(f.id.partition('[')[0])}" for f in report.tests.failures[:10]
            )
            named = [unit for unit in code if re.search(rf"\b{re.escape(brief.short_name(unit))}\b", failures)]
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
    ) -> str | None:
        """`tree` with the unit written, or None if no reply could be used."""
        run = self.run
        run.worktree.switch(tree)
        before = run.worktree.read(unit.file)
        if unit.definition in unit.remove:
            return run.worktree.write({unit.file: run.tidied(unit.file, before, merge.remove(before, unit.remove))})
        # Where the user listed several files, or something else may be at fault, a file may rightly stay as it is.
        optional = len(units) > 1 and (
            unit.behaviour == run.feature or (report is not None and unit not in (self.undone or ()))
        )

        def read(text: str) -> bytes | None:
            if optional and re.fullmatch(r"\W*NO CHANGE\W*", text.strip().splitlines()[-1]):
                return None
            after = edits.apply(
                before, unit.file, text, definition=unit.definition, after=unit.after, remove=unit.remove
            )
            if unit.definition and not outline.find(after.text, unit.definition):
                raise Rejected(f"it does not define {unit.definition}")
            if after == before and not optional:
                raise Rejected("it changes nothing")
            return None if after == before else run.tidied(unit.file, before, after)

        prompt = replace(
            brief.prompt(run, self.design, self.work, unit, units, report, optional=optional), temperature=heat
        )
        try:
            data = run.models.ask(key, role, prompt, read, rung=rung, tries=tries)
        except Unanswered:
            return None
        return tree if data is None else run.worktree.write({unit.file: data})


def units_for(run: Run, findings: Sequence[Finding], planned: Sequence[Unit]) -> list[Unit]:
    """A unit for each place that a finding points to and the coder may write: the planned one where there is one."""
    units: dict[str, Unit] = {}
    for finding in findings:
        try:
            check_writable(run.worktree, finding.path)
        except Rejected:
            units |= {} if finding.path else {unit.label: unit for unit in planned if not paths.is_prose(unit.file)}
            continue
        owner = outline.enclosing(run.repo.text(finding.path), finding.line) if paths.is_python(finding.path) else None
        unit = Unit(file=finding.path, definition=owner.name if owner else "", behaviour="Mend what is reported below.")
        same = (
            each
            for each in planned
            if each.file == unit.file and f"{unit.definition}.".startswith(f"{each.definition}.".lstrip("."))
        )
        unit = next(same, unit)
        units[unit.label] = unit
    return list(units.values())
