"""Landing a ready run on the branch that it was meant for. Only a tree that passed the gate lands."""

from dataclasses import dataclass, replace

from loopdev import progress
from loopdev.driver.context import within_reach
from loopdev.driver.recorded import Recorded
from loopdev.driver.scoring import policy_of
from loopdev.driver.stages.dependencies import INSTALLED
from loopdev.errors import BadInput, LoopdevError
from loopdev.ledger.folder import RunFolder, new_id
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.interface import Frozen
from loopdev.reviewers.tests import given
from loopdev.scorer.progress import Scored
from loopdev.scorer.stop import Outcome
from loopdev.workspace import install
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.project import Project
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
    return _checked_again(merge, folder, recorded)


def _checked_again(merge: Merge, folder: RunFolder, recorded: Recorded) -> Merge:
    repository, settings, best = merge.repository, recorded.settings, folder.summary().best
    assert best is not None
    project = Project.find(repository, settings, merge.before)
    with Worktree.open(repository, merge.before, new_id()) as worktree:
        try:
            tree = worktree.git.merged(merge.after)
        except GitError as error:
            where = ", ".join(worktree.git.fields("diff", "--name-only", "--diff-filter=U", "-z")) or error
            raise Conflict(
                f"{merge.branch} conflicts with {merge.target}: {where}. Nothing was merged. To resolve it, type:\n"
                f"  git switch {merge.branch} && git merge {merge.target}\nand then: loopdev merge {folder.name}"
            ) from None
        pins = folder.ledger.recorded(INSTALLED, dict[str, str]) or {}
        with Gate.open(worktree, merge.before, project, settings, folder.ledger.started.task) as gate:
            gate, files = gate.using(install.layered(project, pins, worktree.environment)), recorded.start.tests
            ids = given.required_in(gate.suite, tree, files, given.tried(gate.suite, tree, files))[0] if files else ()
            frozen = Frozen(tree, files, ids, tuple(change.id for change in best.test_changes))
            report = within_reach(gate.report(tree, frozen, history=f"{merge.before}..{merge.after}"), files)
    if not repository.contains(merge.after, merge.before):
        merge = replace(merge, after=repository.commit(tree, merge.before, f"Merge {merge.branch}", merge.after))
    return replace(merge, again=Scored.of(report, policy_of(settings)))
