"""Landing a ready run on the branch that it was meant for. Only a tree that passed the gate lands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopdev import progress
from loopdev.engine.scoring import policy_of
from loopdev.errors import BadInput, LoopdevError
from loopdev.jobs.feature.context import within_reach
from loopdev.jobs.feature.stages.dependencies import INSTALLED
from loopdev.jobs.recorded import Recorded
from loopdev.languages import registry
from loopdev.languages.change import Frozen
from loopdev.languages.project import Project
from loopdev.languages.test_ids import file_of
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.summary import Summary
from loopdev.reviewers import acceptance
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.tests import given
from loopdev.scorer.progress import Scored
from loopdev.scorer.report import Report
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.worktree import Worktree


class Conflict(LoopdevError):
    pass


@dataclass(frozen=True)
class Merge:
    """Moving `target` from `before` to `after`. `again` is the gate's verdict, where it had to be asked again."""

    repository: Git
    branch: str
    target: str
    before: str
    after: str
    again: Scored | None = None

    def land(self) -> None:
        checkout = next((path for path, name in self.repository.checkouts().items() if name == self.target), None)
        try:
            if self.repository.tip(self.target) != self.before:
                raise GitError(f"{self.target} has moved since the check")
            if checkout:
                Git(checkout).as_the_user("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", self.after)
            else:
                self.repository.move(f"refs/heads/{self.target}", self.after, expected=self.before)
        except GitError as error:
            raise BadInput(
                f"nothing was merged. {error}\nIf uncommitted work is in the way, type `git stash -u` and try again."
            ) from None


def planned(folder: RunFolder, recorded: Recorded, into: str | None) -> Merge:
    """Changes nothing that the user can see."""
    repository, ended = recorded.repository, folder.ledger.ended
    if not (ended and ended.outcome is Outcome.READY and ended.branch and ended.commit):
        how = f"ended {ended.outcome}" if ended else "has not ended"
        raise BadInput(f"only a ready run can be merged, and this one {how}. Type: loopdev show {folder.name}")
    target = into or recorded.start.target or repository.branch_of("HEAD")
    if not target or not (before := repository.tip(target)) or target == ended.branch:
        raise BadInput(f"there is no branch {target or 'checked out'} to merge into. Add: --into BRANCH")
    tip = repository.tip(ended.branch) or ended.commit
    if not repository.has(tip):
        raise BadInput(f"the branch {ended.branch} is gone, and so is its commit {tip[:10]}.")
    merge = Merge(repository, ended.branch, target, before, before if repository.contains(before, tip) else tip)
    if merge.after == before or (tip == ended.commit and repository.contains(tip, before)):
        return merge
    progress.stage(f"{target if tip == ended.commit else ended.branch} has moved, so the merge is checked again")
    tried = trial_merge(repository, before, {tip: (folder.ledger, recorded)})
    if tried.conflicts:
        raise Conflict(
            f"{ended.branch} conflicts with {target}: {', '.join(tried.conflicts[tip])}. Nothing was merged. "
            f"To resolve it, type:\n  git switch {ended.branch} && git merge {target}\n"
            f"and then: loopdev merge {folder.name}"
        )
    return replace(merge, after=tried.commit, again=tried.scored)


@dataclass(frozen=True)
class TrialMerge:
    """`conflicts` has the files of each commit that is not in `commit`. `scored` is None if none is."""

    commit: str
    conflicts: dict[str, list[str]]
    scored: Scored | None


def trial_merge(
    repository: Git, before: str, runs: Mapping[str, tuple[Ledger, Recorded]], here: Path | None = None
) -> TrialMerge:
    """Each run's commit merged onto `before` in turn, apart from the checkout, and the gate on the result."""
    settings, commit, conflicts = next(iter(runs.values()))[1].settings, before, dict[str, list[str]]()
    with Worktree.open(repository, before, new_id()) as worktree:
        for tip, (ledger, _) in runs.items():
            try:
                tree, branch = worktree.git.merged(tip), ledger.ended and ledger.ended.branch
                commit = (
                    tip if repository.contains(tip, commit) else repository.commit(tree, commit, f"Merge {branch}", tip)
                )
            except GitError as error:
                conflicts[tip] = worktree.git.fields("diff", "--name-only", "--diff-filter=U", "-z") or [str(error)]
            worktree.git("reset", "--hard", "--quiet", commit)
        if not (merged := [run for tip, run in runs.items() if tip not in conflicts]):
            return TrialMerge(commit, conflicts, None)
        worktree.git("reset", "--hard", "--quiet", before)
        report = _report(worktree, Project.find(repository, settings, before, here), before, commit, merged)
    return TrialMerge(commit, conflicts, Scored.of(report, policy_of(settings)))


def _report(
    worktree: Worktree, project: Project, before: str, after: str, runs: Sequence[tuple[Ledger, Recorded]]
) -> Report:
    """With what each run had to pass, and what it was allowed."""
    tree, pins, excused = worktree.git.tree_of(after), dict[str, str](), list[str]()
    files = tuple(dict.fromkeys(file for _, recorded in runs for file in recorded.start.tests))
    accepted = acceptance.given(worktree.git, before, runs[0][1].settings)
    for ledger, _ in runs:
        pins |= ledger.recorded(INSTALLED, dict[str, str]) or {}
        excused += (change.id for change in best.test_changes) if (best := Summary.of(ledger).best) else ()
        accepted |= {each.finding.id: each.reason for each in best.report.accepted} if best else {}
    request = "\n".join(ledger.started.task for ledger, _ in runs)
    with Gate.open(worktree, before, project, runs[0][1].settings, request) as gate:
        gate = gate.using(project.toolchain.installed(project, pins, worktree.environment))
        gate = gate.without_weak_evidence()  # each run has weighed its own
        ids = given.required_in(gate.suite, tree, files, given.tried(gate.suite, tree, files))[0] if files else ()
        # A helper that a run rewrote by a ruling must not be put back for the old tests.
        ruled = [
            file for file in map(file_of, excused) if registry.is_test_code(file) and worktree.git.has(f"{tree}:{file}")
        ]
        report = gate.report(
            tree,
            Frozen(tree, tuple(dict.fromkeys((*files, *ruled))), ids, tuple(excused)),
            history=f"{before}..{after}",
        )
    return acceptance.applied(within_reach(report, files), accepted)
