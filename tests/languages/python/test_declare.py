import pytest

from loopdev.errors import Rejected
from loopdev.languages.project import Project
from loopdev.languages.python.checks.dependencies import declare
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree


def declared(repo, files, requirement="new>=2"):
    repo.commit({"pyproject.toml": None, **files})
    with Worktree.open(Git(repo.root), "HEAD", "w") as worktree:
        project = Project.find(Git(repo.root), Settings())
        return declare.declared(worktree, project, [requirement]) | declare.locked(worktree, project)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "pyproject.toml",
            '[project]\ndependencies = ["a"]  # why\n',
            '[project]\ndependencies = ["a", "new>=2"]  # why\n',
        ),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\na = "^1"\n',
            '[tool.poetry.dependencies]\na = "^1"\nnew = ">=2"\n',
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n\ta\nzip_safe = 0\n",
            "[options]\ninstall_requires =\n\ta\n\tnew>=2\nzip_safe = 0\n",
        ),
        (
            "setup.py",
            "setup(install_requires=[\n    'a',\n])\n",
            "setup(install_requires=[\n    'new>=2',\n    'a',\n])\n",
        ),
        ("requirements.txt", "\ufeffa==1\r\nb", "\ufeffa==1\r\nb\r\nnew>=2\r\n"),
    ],
)
def test_a_dependency_goes_where_the_project_keeps_them(repo, name, before, after):
    assert declared(repo, {name: before}) == {name: after.encode()}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({}, "no list of dependencies"),
        ({"requirements.txt": "New==1\n"}, "already declared"),
        ({"requirements.txt": "a\n", "pdm.lock": ""}, "without pdm"),
    ],
)
def test_otherwise_the_planner_is_told_why_not(repo, files, reason):
    with pytest.raises(Rejected, match=reason):
        declared(repo, files)


def test_no_lock_tool_builds_what_an_earlier_run_wrote(repo):
    repo.commit({"pyproject.toml": '[project]\nname = "shop"\ndynamic = ["version"]\n', "uv.lock": ""})
    git = Git(repo.root)
    earlier = git.commit(git.tree_of("HEAD"), "HEAD", "A feature\n\nLoopdev-Run: 1\n")
    with Worktree.open(git, earlier, "w") as worktree, pytest.raises(Rejected, match="outside the sandbox"):
        declare.locked(worktree, Project.find(git, Settings()))
