"""Running the tests on one tree, with the project's toolchain or the user's own command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopdev.languages.generic import junit
from loopdev.languages.project import Project
from loopdev.languages.test_runs import Place, Selection, TestRun
from loopdev.reviewers.tests.unread import Watch
from loopdev.settings import Settings
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.worktree import Worktree


@dataclass(frozen=True)
class Runner:
    worktree: Worktree
    project: Project
    settings: Settings
    selection: Selection = Selection()  # noqa: RUF009 - it is frozen
    red_on_base: frozenset[str] = frozenset()

    @property
    def selective(self) -> bool:
        """Whether it can run less than the whole suite."""
        return not self.settings.test_command

    def command(self, files: Sequence[str]) -> str:
        """What a model types in the sandbox to run those tests."""
        if command := self.settings.test_command:
            return command.replace("{junit}", "/dev/null")
        return self.project.toolchain.test_command(files)

    def selecting(self, selection: Selection) -> "Runner":
        return replace(self, selection=selection)

    def run(self, tree: str, timeout: float, only: Sequence[str] = (), watch: Sequence[Place] = ()) -> TestRun:
        """Run the suite, or `only` those files and ids, on `tree`. Whatever the tests wrote is undone."""
        project, git, root = self.project.for_tests(), self.worktree.git, self.worktree.root
        self.worktree.switch(tree)
        try:
            project.ignored_inputs.furnish(git, tree, root)
            with scratch_folder() as scratch:
                if command := self.settings.test_command:
                    return junit.run(command, project, root, scratch, timeout)
                files, selection = (
                    git.files(tree),
                    replace(self.selection, only=only, watch=watch, red_on_base=self.red_on_base),
                )
                reading = Watch.start(root, files if selection.is_whole else ())
                run = project.toolchain.run_tests(project, root, files, scratch, selection, timeout)
                return replace(run, unread=reading.unread())
        finally:
            self.worktree.switch(tree)
