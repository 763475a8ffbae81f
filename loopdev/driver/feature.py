"""The feature pipeline: every stage, in order, as a job for the one loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from loopdev import progress
from loopdev.driver.context import Run, Work
from loopdev.driver.scoring import Attempt, ScoredJob
from loopdev.driver.stages import code, correct, dependencies, design, judge, locate, plan, strengthen, tests, writer
from loopdev.driver.stages.branch import Branch
from loopdev.errors import NotVerified, OutOfBudget
from loopdev.ledger.documents import Design, Plan, Verdict
from loopdev.reviewers import panel
from loopdev.router import history
from loopdev.router.models import Role
from loopdev.scorer.progress import Scored, Standing
from loopdev.scorer.report import Axis, Check, Finding, Report, Severity, State
from loopdev.scorer.stop import Outcome
from loopdev.settings import Effort


def roles_for(effort: Effort, *, has_tests: bool, has_files: bool) -> set[Role]:
    roles = {Role.CODE}
    roles |= set() if has_files else {Role.LOCATE, Role.PLAN}
    roles |= set() if has_tests and has_files and effort == "minimal" else {Role.TESTS}
    return roles | (set() if effort == "minimal" else {Role.DESIGN, Role.WRITER, Role.REVIEW, Role.JUDGE})


@dataclass
class FeatureJob(ScoredJob[Work]):
    """`halt` is set by a stage that could not go on. What was done until then is still assessed and kept."""

    run: Run
    files: tuple[str, ...]
    branch: Branch
    design: Design = field(init=False)
    plan: Plan = field(init=False)
    first: Work = field(init=False)
    halt: tuple[Outcome, str] | None = field(default=None, init=False)
    remarks: tuple[Finding, ...] = field(default=(), init=False)
    reviewed: str | None = field(default=None, init=False)  # the tree that `remarks` are about

    def prepare(self, work: Work) -> None:
        """Everything before the first line of code. `work` holds the user's own tests, if they gave any."""
        run = self.run
        self.branch.keep("start", work.commit)
        located = locate.locate(run, self.files, work.frozen.files)
        rubric = design.design(run, located.context()) if run.reviewed else None
        in_view = located.context(rubric)
        self.design, self.plan = plan.plan(run, in_view, rubric, self.files, has_tests=bool(work.frozen.files))
        self.run, work = dependencies.add(run, self.plan.dependencies, work)
        self.first = tests.write_first(self.run, self.design, self.plan, work)
        self.branch.move(self.first.commit)

    def attempt(self, number: int, start: Attempt[Work] | None) -> Attempt[Work]:
        run, work = self.run, start.work if start else self.first
        run.ledger.step(f"began/{number}", lambda: True, bool)
        coder = code.Coder(run, self.design, f"code/{number}", work)
        try:
            with self._halting():
                if start is None:
                    solved = coder.implement(self.plan.units)
                    # Later iterations are the same task again, and so are no new evidence for the router.
                    run.ledger.step(f"{history.SOLVED}{coder.key}", lambda: solved, bool)
                else:
                    coder.work, units = correct.correct(run, self.design, self.plan, number, work, start.scored.report)
                    coder.implement(units, planned=self.plan.units, fixing=start.scored.report)
        finally:
            work = coder.commit(f"{'Implement' if start is None else 'Correct'}: {self.design.title}")
            if number not in run.ledger.iterations:  # else this is a resumed run, passing by
                self.branch.keep(number, work.commit, move=self.best is None)
        if run.reviewed and not self.halt and self._sound(self._checked(work)):
            with self._halting():
                work = writer.document(run, f"writer/{number}", work)
        survivors: tuple[Finding, ...] = ()
        if run.settings.effort == "maximum" and self._sound(self._checked(work)):
            with self._halting():
                work, survivors = strengthen.strengthen(run, self.design, self.plan, work)
        return self._assess(work, survivors)

    def obstacle(self, number: int) -> Outcome | None:
        if self.halt:
            return self.halt[0]
        ledger = self.run.ledger
        begun = f"began/{number}" in ledger.steps or number in ledger.iterations
        return None if begun or self.run.models.router.can_afford(Role.CODE) else Outcome.BUDGET

    def record(self, number: int, current: Attempt[Work], standing: Standing | None, *, best: bool) -> None:
        self.branch.keep(number, current.work.commit, move=best)
        super().record(number, current, standing, best=best)
        if remarks := [str(each) for each in current.scored.report.findings if each.source in (panel.NAME, judge.NAME)]:
            self.run.journal.log(
                "review", f"{self.design.title}, iteration {number}", "\n".join(f"- {r}" for r in remarks)
            )
        self.folder.render()

    def _assess(self, work: Work, survivors: tuple[Finding, ...]) -> Attempt[Work]:
        """Free checks, then the review of a tree that passed them, then the judge of one that passed that too."""
        run, verdicts = self.run, tuple[Verdict, ...]()
        report = self._checked(work)
        report = replace(report, findings=(*report.findings, *survivors))
        run.worktree.switch(work.tree)
        if report.missing_evidence and not report.tests.red and not any(f.severity.blocks for f in report.findings):
            self.halt = Outcome.NOT_VERIFIED, report.missing_evidence[0]  # no change to the code would help
        if run.reviewed and self._passes(report):
            check = panel.NAME
            with self._halting():
                report = self._review(work, report)
                if self._passes(report):
                    check = judge.NAME
                    report, verdicts = judge.judge(run, self.design, work, report)
                check = ""
            if check and self.halt:
                report = replace(report, checks=(*report.checks, Check(check, State.ERRORED, self.halt[1])))
        scorecard = judge.scorecard(self.design, work, report, verdicts)
        return Attempt(work.commit, work, Scored.of(report, run.policy), scorecard, work.test_changes, work.tree)

    def _review(self, work: Work, report: Report) -> Report:
        progress.stage("Review")
        report = panel.review(
            self.run.models,
            self.run.base,
            report,
            request=self.run.feature,
            design=self.design,
            lenses=self.run.settings.lenses,
            earlier=self.remarks,
            since=self.reviewed,
            test_changes=work.test_changes,
        )
        self.remarks = tuple(finding for finding in report.findings if finding.source == panel.NAME)
        self.reviewed = work.tree
        return report

    def _checked(self, work: Work) -> Report:
        """The tools' report, with what only the driver knows: work that was never done."""
        report = self.run.report(work.tree, work.frozen)
        gaps = [(f"{unit.label} was not written: {unit.behaviour}", unit.file) for unit in work.undone]
        if work.tree == self.run.gate.base.tree or (self.plan.units and work.tree == self.first.tree and not gaps):
            gaps.append(("the attempt changes nothing", ""))
        found = (
            Finding("plan", Axis.CORRECTNESS, Severity.HIGH, summary, path, rule="undone") for summary, path in gaps
        )
        return replace(report, findings=(*report.findings, *found))

    def _passes(self, report: Report) -> bool:
        return Scored.of(report, self.run.policy).score.gate_pass

    def _sound(self, report: Report) -> bool:
        return report.tests.green and not any(finding.severity.blocks for finding in report.findings)

    @contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except (OutOfBudget, NotVerified) as error:
            self.run.models.gave_up(error)
            self.halt = Outcome.BUDGET if isinstance(error, OutOfBudget) else Outcome.NOT_VERIFIED, str(error)
