"""Fixtures for the tests of checks."""

from contextlib import ExitStack

import pytest

from loopdev.languages.change import Frozen, Side
from loopdev.languages.project import Project
from loopdev.languages.test_runs import TestRun
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.tests.runner import Runner
from loopdev.reviewers.tests.suite import Suite
from loopdev.settings import Settings
from loopdev.workspace.cache import ResultCache
from loopdev.workspace.git import Git
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.worktree import Worktree
from tests.support.repo import FEATURE_TESTS, RIGHT


@pytest.fixture
def change(repo, tmp_path):
    """Builds what one check is given, without running any test."""
    with ExitStack() as stack:

        def build(files, base=None, request="", **settings):
            repo.commit(base or {})
            repo.write(files)
            git, chosen = Git(repo.root), Settings(**settings)
            runner = Runner(stack.enter_context(Worktree.open(git, "HEAD", "w")), Project.find(git, chosen), chosen)
            side = Side(git.tree_of("HEAD"), tmp_path / "base")
            git.export(side.tree, side.root)
            gate = Gate(Suite(runner, side.tree, TestRun()), side, ResultCache(side.tree), request)
            return stack.enter_context(gate.change(Snapshot.of(git).tree(), Frozen(side.tree)))

        yield build


@pytest.fixture
def check(repo, loopdev):
    """`loopdev check` on a right feature with `files` over it, uncommitted."""

    def run(files, *flags, base=None):
        repo.commit({"tests/test_feature.py": FEATURE_TESTS, **(base or {})})
        repo.write({"src/shop/discount.py": RIGHT, **files})
        before = repo.state()
        ran = loopdev("check", "--base", "main", "--tests", "tests/test_feature.py", *flags, "--json")
        assert repo.state() == before
        return ran

    return run
