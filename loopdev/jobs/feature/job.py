"""The feature pipeline: every stage, in order, as a job for the one loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from loopdev import progress
from loopdev.engine import disputes, ending, failures, older_formats
from loopdev.engine.branch import Branch
from loopdev.engine.scoring import Attempt, ScoredJob, begin, has_begun, limits_of
from loopdev.errors import NotVerified, OutOfBudget
from loopdev.jobs.feature import depth, thinking
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.pipeline import Stage
from loopdev.jobs.feature.request import Start
from loopdev.jobs.feature.stages import (
    approval,
    audit,
    code,
    correct,
    dependencies,
    file_operations,
    judge,
    mutants,
    strengthen,
    tests,
    trial_user,
    writer,
)
from loopdev.jobs.feature.stages.dead_ends import Tries
from loopdev.jobs.feature.stages.kept_back import Screen
from loopdev.ledger.documents import Design, Plan, Verdict
from loopdev.reviewers import acceptance, finding_ids, panel
from loopdev.reviewers.gate import Gate
from loopdev.router import history
from loopdev.router.models import Role
from loopdev.scorer.progress import Scored, Standing
from loopdev.scorer.report import Axis, Check, Finding, Report, Severity, State
from loopdev.scorer.stop import Outcome

MAX_SHORT_ITERATIONS = 2
MAX_TRIED = 6000  # characters of failed repairs that a diagnosis is shown


@dataclass
class FeatureJob(ScoredJob[Work]):
    """`halt` is set by a stage that could not go on. What was done until then is still assessed and kept."""

    run: Run
    start: Start
    branch: Branch
    design: Design = field(init=False)
    plan: Plan = field(init=False)
    drafted_tests: str = field(default="", init=False)
    first: Work = field(init=False)
    tries: Tries = field(default_factory=Tries, init=False)
    halt: tuple[Outcome, str] | None = field(default=None, init=False)
    asked_for_a_test: bool = field(default=False, init=False)
    remarks: tuple[Finding, ...] = field(default=(), init=False)
    reviewed: str | None = field(default=None, init=False)  # the tree that `remarks` are about
    trials: dict[str, Report] = field(default_factory=dict, init=False)  # by tree
    faults: tuple[Finding, ...] = field(default=(), init=False)  # that audits have found

    def think(self, work: Work) -> None:
        """The depth, the rubric and the plan. `work` holds the user's own tests, if they gave any."""
        ledger = self.run.ledger
        self.run, planned = thinking.think(self.run, self.start, work)
        self.design = ledger.step("design", lambda: planned.design, Design)
        self.plan, self.drafted_tests = ledger.step("plan", lambda: planned.plan, Plan), planned.tests
        if self.start.files:
            self.plan = older_formats.with_given_units(self.plan, planned.plan)

    def prepare(self, work: Work) -> None:
        """Everything before the first line of code."""
        self.run.accepted.update(self._accepted_at_first())
        self.branch.keep("start", work.commit)
        self.think(work)
        self.run = replace(self.run, gate=self._gate())
        self.run, work = dependencies.add(self.run, self.plan.dependencies, work)
        work = tests.write_first(self.run, self.design, self.plan, work, self.drafted_tests)
        self.first = file_operations.followed_by_the_tests(self.run, self.plan.units, work)
        self.branch.move(self.first.commit)

    def attempt(self, number: int, start: Attempt[Work] | None) -> Attempt[Work]:
        begin(self.run.ledger, number)
        self.run.accepted.update(disputes.accepted_before(self.run.ledger, number))
        if number > MAX_SHORT_ITERATIONS:
            self.run = depth.deepen(self.run, f"it was not ready after {MAX_SHORT_ITERATIONS} iterations")
        work, run = self._code(number, start), self.run
        if Stage.WRITER in run.pipeline and not self.halt and self._sound(self._checked(work)):
            with self._halting():
                work = writer.document(run, f"writer/{number}", work)
        survivors: tuple[Finding, ...] = ()
        if Stage.STRENGTHEN in run.pipeline and self._sound(self._checked(work)):
            with self._halting():
                work, survivors = strengthen.strengthen(run, self.design, self.plan, work)
        elif run.pipeline.weighs_evidence and run.has_review and self._sound(self._checked(work)):
            survivors = mutants.weigh(run, work)
        return self._assess(number, work, survivors)

    def obstacle(self, number: int) -> Outcome | None:
        if self.halt:
            return self.halt[0]
        begun = has_begun(self.run.ledger, number)
        return None if self.run.models.router.may_begin(number, Role.CODE, has_begun=begun) else Outcome.BUDGET

    def record(self, number: int, current: Attempt[Work], standing: Standing | None, *, best: bool) -> None:
        self.branch.keep(number, current.work.commit, move=best)
        super().record(number, current, standing, best=best)
        if remarks := [str(each) for each in current.scored.report.findings if each.source in (panel.NAME, judge.NAME)]:
            self.run.journal.log(
                "review", f"{self.design.title}, iteration {number}", "\n".join(f"- {r}" for r in remarks)
            )
        self.folder.render()

    def _accepted_at_first(self) -> dict[str, str]:
        return acceptance.given(self.run.worktree.git, self.run.since, self.run.settings)

    def _gate(self) -> Gate:
        """A test has already failed on the base, unless the user's own were let pass for the judge to decide."""
        run, is_new = self.run, any(criterion.kind == "new" for criterion in self.design.criteria)
        if not run.pipeline.weighs_evidence:
            return run.gate.without_weak_evidence()
        return run.gate if is_new and run.given_tests and Stage.JUDGE in run.pipeline else run.gate.needing_no_test()

    def _code(self, number: int, start: Attempt[Work] | None) -> Work:
        """A dead end in the repairs gets one diagnosis, and the ladder goes on from where it stopped."""
        coder = code.Coder(self.run, self.design, number, start.work if start else self.first, self.tries)
        try:
            with self._halting():
                solved = self._correct(coder, start.scored.report) if start else self._first_try(coder)
                if stuck := coder.dead_end:
                    self.run, work = depth.deepen(self.run, "the coder got stuck"), self._commit(coder)
                    coder = code.Coder(self.run, self.design, number, work, self.tries, after=stuck)
                    report = stuck.candidate.unmasked
                    solved = self._correct(coder, replace(report, findings=(*report.findings, *self.remarks)))
                if start is None:  # later iterations are the same task again, and so are no new evidence for the router
                    self.run.ledger.step(f"{history.SOLVED}code/{number}", lambda: solved, bool)
        finally:
            work = self._commit(coder)
            if number not in self.run.ledger.iterations:  # else this is a resumed run, passing by
                self.branch.keep(number, work.commit, move=self.best is None)
        return work

    def _first_try(self, coder: code.Coder) -> bool:
        return coder.implement(self.plan.units)

    def _correct(self, coder: code.Coder, report: Report) -> bool:
        def is_overruled() -> bool:
            left = acceptance.applied(report, self.run.accepted)
            return left.findings != report.findings and self._passes(left)

        if is_overruled():
            return True
        name, tried = coder.key.removeprefix("code/"), self.tries.told(MAX_TRIED)
        self.tries.diagnosed.add(failures.signature(Screen(self.run, coder.work).masked(report)))
        tree = coder.work.tree
        coder.work, fixes = correct.correct(self.run, self.design, self.plan, name, coder.work, report, tried)
        if not fixes and coder.work.tree == tree and is_overruled():
            return True
        return coder.implement(fixes, planned=self.plan.units, fixing=acceptance.applied(report, self.run.accepted))

    def _commit(self, coder: code.Coder) -> Work:
        self.plan = self.plan.model_copy(update={"units": coder.as_replanned(self.plan.units)})
        is_first = coder.iteration == 1 and not coder.after
        return coder.commit(f"{'Implement' if is_first else 'Correct'}: {self.design.title}")

    def _assess(self, number: int, work: Work, survivors: tuple[Finding, ...]) -> Attempt[Work]:
        """The free checks, review, trial user, judge and audit, each of a tree that passed all before it."""
        run, verdicts = self.run, tuple[Verdict, ...]()
        report = self._checked(work)
        report = replace(report, findings=(*report.findings, *survivors))
        run.worktree.switch(work.tree)
        report = self._ruled(work, report)
        if report.missing_evidence and not report.tests.red and not any(f.severity.blocks for f in report.findings):
            if number < limits_of(run.settings, run.ledger).max_iters and self._may_add_a_test(work, report):
                self.asked_for_a_test = True
            else:  # no change to the code would help
                self.halt = Outcome.NOT_VERIFIED, report.missing_evidence[0]
        if Stage.REVIEW in run.pipeline and self._passes(report):
            check = panel.NAME
            with self._halting():
                report = self._ruled(work, self._review(work, report))
                if Stage.TRIAL in run.pipeline and self._passes(report):
                    check = trial_user.NAME
                    report = self._ruled(work, self._try(number, work, report))
                if Stage.JUDGE in run.pipeline and self._passes(report):
                    check = judge.NAME
                    report, verdicts = judge.judge(run, self.design, work, report)
                    report = self._ruled(work, report)
                    self.remarks += tuple(f for f in report.findings if f.source == check and panel.is_open_issue(f))
                if Stage.AUDIT in run.pipeline and self._passes(report):
                    check = audit.NAME
                    report = self._ruled(work, audit.audit(run, work, report, self.faults))
                    self.faults = tuple(f for f in report.findings if f.source == check) or self.faults
                check = ""
            if check and self.halt:
                report = replace(report, checks=(*report.checks, Check(check, State.ERRORED, self.halt[1])))
        if self.start.approvals and not self.halt:
            waiting = (*report.checks, Check(approval.NAME, State.ERRORED, "nobody has approved it yet"))
            scored, report = Scored.of(report, run.policy), replace(report, checks=waiting)
            with self._halting():
                objections = approval.of_an_iteration(run, number, work, scored)
                report = replace(scored.report, findings=(*objections, *scored.report.findings))
        scorecard = judge.scorecard(self.design, work, report, verdicts)
        return Attempt(work.commit, work, Scored.of(report, run.policy), scorecard, work.test_changes, work.tree)

    def _ruled(self, work: Work, report: Report) -> Report:
        """With an id for each finding, and without those that a person has accepted."""
        findings = finding_ids.identified(report.findings, work.tree, self.run.repo.text)
        return acceptance.applied(replace(report, findings=findings), self.run.accepted)

    def _may_add_a_test(self, work: Work, report: Report) -> bool:
        """Correct may once ask for a test of changed lines that none ran, where the change can be tested here.

        The tests that were written for it show that, or else that no test is kept from running but by a skip.
        """
        run, errored = self.run, [check.name for check in report.checks if check.state is State.ERRORED]
        is_testable = errored == ["tests"] and report.tests.not_run and (work.frozen.ids or not run.gate.not_run)
        can_ask = run.has_review and tests.file_for_more(run, self.plan)
        return bool(is_testable and can_ask and not self.asked_for_a_test)

    def _review(self, work: Work, report: Report) -> Report:
        progress.stage("Review")
        report = panel.review(
            self.run.models,
            self.run.since,
            report,
            request=self.run.feature,
            design=self.design,
            lenses=self.run.settings.lenses,
            earlier=self.remarks,
            since=self.reviewed,
            keep_unresolved=older_formats.keeps_unresolved_findings(self.folder.ledger),
            brought=self.run.since != self.run.base,
            test_changes=work.test_changes,
        )
        self.remarks = tuple(each for each in report.findings if each.source in (panel.NAME, judge.NAME))
        self.reviewed = work.tree
        return report

    def _try(self, number: int, work: Work, report: Report) -> Report:
        if work.tree not in self.trials:
            earlier = next(reversed(self.trials.values()), Report()).findings
            self.trials[work.tree] = trial_user.tried(self.run, self.design, number, work, earlier)
        found = self.trials[work.tree]
        return replace(report, findings=(*report.findings, *found.findings), checks=(*report.checks, *found.checks))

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
            self.halt = ending.outcome_of(error), str(error)
