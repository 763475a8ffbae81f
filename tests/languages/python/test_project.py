"""The user's project as it is: its environment, its layout, and what its tests need beside the tree."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from loopdev.errors import BadInput
from loopdev.languages.project import Project
from loopdev.reviewers.tests.runner import Runner
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree
from tests.support.repo import CART, CART_TESTS, PYPROJECT, SHOP, Repo, made_up

UNITTEST = """\
import unittest

from shop.cart import shipping


class Shipping(unittest.TestCase):
    def test_small(self):
        self.assertEqual(shipping(1), 499)
"""


def environment(folder, **modules):
    """With no pytest."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for name, source in modules.items():
        (site / f"{name}.py").write_text(source)
    return folder


def found(root, here=None, **settings):
    return Project.find(Git(root), Settings(**settings), here=here)


def results(root, **settings):
    project = found(root, **settings)
    with Worktree.open(Git(root), "HEAD", "w") as worktree:
        run = Runner(worktree, project, Settings(**settings)).run(worktree.tree(), 60)
    assert not run.stopped
    assert not run.broken
    return {name: case.result for name, case in run.cases.items()}


def test_environments_are_taken_in_order(repo, tmp_path, monkeypatch, isolated):
    assert "loopdev's own" in found(repo.root).notices[0]
    conda = environment(tmp_path / "envs" / "shop-dev")
    (isolated / ".conda").mkdir()
    (isolated / ".conda/environments.txt").write_text(f"{tmp_path}/envs/other\n{conda}\n")
    repo.write({"environment.yml": "name: shop-dev\r\n"})
    assert found(repo.root).toolchain.python == f"{conda}/bin/python"
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)  # activated only to have loopdev
    assert found(repo.root).toolchain.python == f"{conda}/bin/python"
    monkeypatch.setenv("VIRTUAL_ENV", str(active := environment(tmp_path / "active")))
    assert found(repo.root).toolchain.python == f"{active}/bin/python"
    for name in ("my env", "venv", ".venv"):
        assert (environment(repo.root / name) / "bin/python").samefile(python := found(repo.root).toolchain.python)
        assert python == f"{repo.root}/{name}/bin/python"
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(conda))
    assert found(repo.root).toolchain.python == f"{conda}/bin/python"
    assert found(repo.root, python=str(active)).toolchain.python == f"{active}/bin/python"
    with pytest.raises(BadInput, match="no interpreter"):
        found(repo.root, python="nowhere")


@pytest.mark.slow
def test_poetrys_environment_is_found_outside_the_project(repo):
    repo.commit({"pyproject.toml": f"{PYPROJECT}\n[tool.poetry]\npackage-mode = false\n"})
    subprocess.run(["poetry", "env", "use", os.path.realpath(sys.executable)], check=True, capture_output=True)
    project = found(repo.root)
    assert (project.toolchain.environment.origin, "pypoetry/virtualenvs" in project.toolchain.python) == (
        "poetry's",
        True,
    )


def test_an_environment_that_is_broken_or_came_with_the_clone_is_not_run(repo):
    repo.write({".venv/bin/python": f"#!/bin/sh\ntouch '{repo.root}/ran'\n"})
    (repo.root / ".venv/bin/python").chmod(0o755)
    repo.commit({})
    (repo.root / "venv/bin").mkdir(parents=True)
    (repo.root / "venv/bin/python").symlink_to("/gone/python")
    project = found(repo.root)
    assert (project.toolchain.python, (repo.root / "ran").exists()) == (sys.executable, False)
    assert "committed to git" in project.notices[0]
    assert "does not run as Python" in project.notices[1]


def test_a_unittest_suite_runs_in_an_environment_without_pytest(tmp_path):
    alone = "import importlib.util, only_here\nassert not importlib.util.find_spec('pydantic')\n"
    files = {"shop/__init__.py": "", "shop/cart.py": CART, "test.py": alone + UNITTEST, "tests/testcart.py": UNITTEST}
    repo = Repo.create(tmp_path / "flat", {**files, ".gitignore": "lib/\n"})
    environment(repo.root / "venv", only_here="")
    assert found(repo.root).ignored_inputs.files == ()
    assert results(repo.root) == dict.fromkeys(
        ("test.py::Shipping::test_small", "tests/testcart.py::Shipping::test_small"), "passed"
    )


@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        ("lib", ""),
        ("code", '[tool.setuptools.packages.find]\nwhere = ["code"]'),
        ("code", '[tool.setuptools]\npackage-dir = {"" = "code"}'),
        ("a/b", '[tool.hatch.build.targets.wheel]\npackages = ["a/b/shop"]'),
        ("code", '[tool.poetry]\npackages = [{include = "shop", from = "code"}]'),
    ],
)
def test_the_copy_under_test_is_imported_and_not_an_installed_one(tmp_path, folder, settings):
    files = {f"{folder}/shop/__init__.py": "", f"{folder}/shop/cart.py": CART, "tests/test_cart.py": CART_TESTS}
    repo = Repo.create(tmp_path / "p", {**files, "pyproject.toml": f"{PYPROJECT}\n{settings}\n"})
    stale = environment(tmp_path / "env", shop="raise SystemExit('the installed one')")
    assert set(results(repo.root, python=str(stale)).values()) == {"passed"}


def test_a_project_in_a_subfolder(tmp_path):
    one = {f"back end/{path}": text for path, text in SHOP.items()}
    repo = Repo.create(tmp_path / "mono", {**one, "web/package.json": "{}", "pyproject.toml": "[tool.ruff]\n"})
    assert results(repo.root)["back end/tests/test_cart.py::test_subtotal"] == "passed"
    repo.commit({f"other/{path}": text for path, text in SHOP.items()})
    assert [found(repo.root, here).folder for here in (repo.root, repo.root / "other/src")] == ["", "other/"]
    assert found(repo.root, project="./back end").folder == "back end/"
    with pytest.raises(BadInput, match="no folder"):
        found(repo.root, project="../mono")


def test_ignored_files_come_along_but_no_secret_and_nothing_that_steers_the_tests(repo):
    ignored = {
        "src/shop/_version.py": "VERSION = 1\n",
        "tests/data/rates.csv": "1,2\n",
        ".env": "A=1\n",
        "local.py": f"KEY = '{made_up('ghp_', 36)}'\n",
        "conftest.py": "raise SystemExit\n",
        "build/lib/x.py": "",
    }
    test = "import shop._version\n\n\ndef test_it():\n    assert open('tests/data/rates.csv', 'r+').write('x')\n"
    repo.commit({".gitignore": "\n".join(ignored), "tests/test_data.py": test})
    repo.write(ignored)
    assert found(repo.root).ignored_inputs.files == ("src/shop/_version.py", "tests/data/rates.csv")
    assert ".env" in found(repo.root, carry=[".env"]).ignored_inputs.files
    assert results(repo.root)["tests/test_data.py::test_it"] == "passed"
    assert (repo.root / "tests/data/rates.csv").read_text() == "1,2\n"


def test_a_change_cannot_hide_a_file_by_ignoring_it_and_large_folders_wait_to_be_named(repo):
    repo.commit({".gitignore": "big/\n"})
    repo.write({".gitignore": "big/\nhidden.py\n", "hidden.py": "", **{f"big/{n}.txt": "" for n in range(1001)}})
    ignored_inputs = found(repo.root).ignored_inputs
    assert (ignored_inputs.files, "big/ is too large" in ignored_inputs.notices[0]) == ((), True)
    assert len(found(repo.root, carry=["big"]).ignored_inputs.files) == 1001


def test_a_submodule_is_there_as_the_tree_pins_it(repo, tmp_path):
    data = Repo.create(tmp_path / "data", {"rate.txt": "pinned"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(data.root), "tests/shared data")
    repo.commit(
        {"tests/test_rate.py": "def test_rate():\n    assert open('tests/shared data/rate.txt').read() == 'pinned'\n"}
    )
    repo.write({"tests/shared data/rate.txt": "edited"})
    shutil.rmtree(data.root)
    assert results(repo.root)["tests/test_rate.py::test_rate"] == "passed"
    repo.git("submodule", "deinit", "--force", "--all")
    assert "git submodule update --init" in found(repo.root).notices[-1]
