"""Doctests, the environments of tox and nox, and coverage beyond the tests' own process."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

from loopdev.languages.project import Project
from loopdev.languages.python.environment import discovery, sessions
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.syntax import doctests
from loopdev.languages.python.testing import functions, setup
from loopdev.languages.test_runs import Selection
from loopdev.reviewers.tests.runner import Runner
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree
from tests.support.repo import CART_TESTS, Repo

slow = pytest.mark.slow
MONEY = '''\
def double(cents):
    """
    >>> double(2)
    4
    """
    return cents * 2


def half(cents):
    """
    >>> half(4)
    2
    """
    return cents // 2


def test_connection(host):
    return host
'''
README = "Use it:\n\n>>> from shop.money import half\n>>> half(8)\n4\n"
NOXFILE = "import nox\n\n\n@nox.session\ndef tests(session):\n    session.run('pytest', '--doctest-modules', '--pyargs', 'shop')\n"
DOCUMENTED = {"src/shop/__init__.py": "", "src/shop/money.py": MONEY, "README.rst": README, "docs/conf.py": MONEY}
TESTED = {**DOCUMENTED, "tests/test_cart.py": CART_TESTS}


def run_in(root, watch=(), **selection):
    project = Project.find(Git(root), Settings())
    with Worktree.open(Git(root), "HEAD", "w") as worktree:
        run = Runner(worktree, project, Settings(), Selection(**selection)).run(worktree.tree(), 120, (), watch)
    assert (run.stopped, run.broken) == ("", {})
    return project, run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (TESTED, []),
        (DOCUMENTED, ["src/shop/money.py"]),
        ({**TESTED, "noxfile.py": NOXFILE}, ["src/shop/money.py"]),
        ({**TESTED, "tox.ini": "[testenv]\ncommands = python -m doctest -v *.rst\n"}, ["README.rst"]),
        ({**TESTED, ".gitlab-ci.yml": "test:\n  script: pytest --doctest-modules --doctest-glob '*.rst'\n"}, ["src/shop/money.py", "README.rst"]),
    ],
)  # fmt: skip
def test_doctests_run_where_the_project_runs_them_or_has_no_other_tests(tmp_path, files, expected):
    root = Repo.create(tmp_path / "repo", files).root
    environment = discovery.Environment("/env/bin/python", "", "", {}, (), (), {}, {})
    assert setup.of(Git(root), "HEAD", list(files), "", environment).doctests.among(root, files) == expected


def test_only_a_docstring_whose_examples_changed_is_put_back():
    reworded = MONEY.replace('"""\n    >>> half', '"""Half.\n\n    >>> half').replace("* 2", "* 3")
    assert doctests.with_those_of(Source(reworded), MONEY).text == reworded
    restored = doctests.with_those_of(Source(reworded.replace("    4\n", "    6\n")), MONEY).text
    assert doctests.by_id("src/shop/money.py", restored) == doctests.by_id("src/shop/money.py", MONEY)
    assert "* 3" in restored


@slow
@pytest.mark.parametrize("testpaths", ["", "testpaths = tests"])
def test_pytest_is_not_given_both_a_folder_and_a_doctest_in_it(repo, testpaths):
    """The conftest does what pytest 8 does then, which is to forget the folder."""
    conftest = """\
from pathlib import Path


def pytest_collection(session):
    given = [Path(each).resolve() for each in session.config.args]
    session.config.args = [str(each) for each in given if not any(each in other.parents for other in given)]
"""
    tox = f"[testenv]\ncommands = python -m doctest README.rst\n[pytest]\n{testpaths}\n"
    repo.commit({**DOCUMENTED, "tox.ini": tox, "conftest.py": conftest})
    assert {name.partition("::")[0] for name in run_in(repo.root)[1].passed} == {"README.rst", "tests/test_cart.py"}


@slow
def test_an_edited_or_removed_example_is_an_edited_or_removed_test(repo, loopdev):
    tox = "[testenv]\ncommands = pytest --doctest-modules src tests README.rst\n"
    repo.commit({**DOCUMENTED, "tox.ini": tox})

    def failing(money, readme=README):
        repo.write({"src/shop/money.py": money, "README.rst": readme})
        ran = loopdev("check", "--base", "main", "--json")
        assert (ran.json["tests"]["not_run"], ran.code) == ([], int(bool(ran.json["tests"]["not_passing"])))
        return sorted(each["id"].rpartition("::")[2] for each in ran.json["tests"]["not_passing"])

    thirds = MONEY.replace("// 2", "// 3").replace("    2\n", "    1\n")
    assert failing(thirds, README.replace("\n4", "\n2")) == ["README.rst", "shop.money.half"]
    assert failing(MONEY.replace("    >>> double(2)\n    4\n", "")) == ["shop.money.double"]
    assert failing(MONEY.replace("double", "twice").replace("    2\n", "    2\n    >>> half(1)\n    0\n")) == []


def test_the_usual_environment_of_tox_or_nox_is_preferred(tmp_path):
    names = ".tox/py39 .tox/py311-django52 .tox/py312-djangomain .tox/lint .tox/.pkg .tox/py311-mypy .nox/tests-3-10 .nox/docs"
    for name in names.split():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "pyvenv.cfg").touch()
    assert [each.name for each in sessions.built(tmp_path)] == [
        "py311-django52",
        "tests-3-10",
        "py39",
        "py312-djangomain",
    ]
    (tmp_path / "noxfile.py").write_text(NOXFILE)
    assert sessions.build_command(tmp_path) == "nox --session tests --install-only"
    (command,) = sessions.commands(tmp_path, "", sessions.Session("nox", "tests-3-10"))
    assert command.runs("pytest", "--doctest-modules")


TOX = """\
[testenv]
setenv =
    SHOP_DATA = {toxinidir}/data
    py311: SHOP_MODE = strict
    SHOP_TOKEN = {env:TOKEN}
commands = pytest --cov shop --junitxml={envtmpdir}/a.xml -k "not manual" {posargs:checks}
"""
CHECKS = """\
import os

import pytest
import shop


def test_it():
    assert shop.WHICH == "the copy"
    assert [os.environ.get(f"SHOP_{name}") for name in ("DATA", "MODE", "TOKEN")] == ["./data", "strict", None]
    with pytest.raises(ImportError):
        import shop.deleted as _


def test_manual():
    assert False
"""


@slow
def test_toxs_environment_runs_its_command_on_the_copy_and_never_the_installed_package(tmp_path):
    files = {"tox.ini": TOX, "setup.py": "", "code/shop/__init__.py": "WHICH = 'the copy'\n", ".gitignore": ".tox\n"}
    root = Repo.create(tmp_path / "repo", {**files, "checks/test_it.py": CHECKS, "other/test_other.py": "1 / 0\n"}).root
    assert Project.find(Git(root), Settings()).notices[0].endswith("type: tox run -e py --notest")
    venv.create(root / ".tox/py311", symlinks=True)
    installed = {
        "shop/__init__.py": "WHICH = 'installed'\n",
        "shop/deleted.py": "",
        "shop-1.dist-info/RECORD": "shop/__init__.py,,\nshop/deleted.py,,\n",
        "shop-1.dist-info/direct_url.json": json.dumps({"url": (root / ".tox/.tmp/package/1/shop-1.tar.gz").as_uri()}),
    }
    Repo(Path(sysconfig.get_path("purelib", "venv", {"base": root / ".tox/py311"}))).write(installed)
    project, run = run_in(root)
    assert ".tox/py311 (tox's)" in project.toolchain.description
    assert {name: case.detail for name, case in run.cases.items()} == {"checks/test_it.py::test_it": ""}


WAYS = "".join(f"def {name}():\n    return 1\n" for name in ("direct", "child", "forked", "red", "dropped", "script"))
WAYS_TESTS = """\
import multiprocessing
import subprocess
import sys

from shop import ways


def test_direct():
    assert ways.direct()


def test_children():
    subprocess.run([sys.executable, "-c", "from shop import ways; ways.child()"], cwd="/", check=True)
    assert not subprocess.run([sys.executable, "src/shop/ways.py"], check=True, capture_output=True).stderr
    process = multiprocessing.get_context("fork").Process(target=ways.forked)
    process.start()
    process.join()


def test_red():
    assert not ways.red()


def test_dropped():
    assert ways.dropped()
"""


@slow
@pytest.mark.parametrize("options", ["", "-n2"])
def test_lines_are_measured_in_child_processes_and_under_xdist(repo, options):
    ways = f"{WAYS}if __name__ == '__main__':\n    script()\n"
    settings = f"[pytest]\naddopts = {options}\nfilterwarnings = error\n"
    repo.commit({"pytest.ini": settings, "src/shop/ways.py": ways, "tests/test_ways.py": WAYS_TESTS})
    places = [("src/shop/ways.py", line) for line in range(2, 13, 2)]
    _, run = run_in(repo.root, places, drop=["tests/test_ways.py::test_dropped"])
    assert [name for name, case in run.cases.items() if case.red] == ["tests/test_ways.py::test_red"]
    assert (run.unreached, run.untested) == ((places[4],), (places[3], places[4]))


@slow
@pytest.mark.parametrize("options", ["-p shop.plugin", "-n 1"])
def test_lines_are_measured_in_a_plugin_that_pytest_rewrites(repo, options):
    plugin = "def used():\n    return 1\n\n\ndef unused():\n    return 2\n"
    test = "from shop.plugin import used\n\n\ndef test_used():\n    assert used()\n"
    files = {"src/shop/plugin.py": plugin, "conftest.py": "pytest_plugins = ['shop.plugin']\n", "tests/test_a.py": test}
    repo.commit({**files, "pytest.ini": f"[pytest]\naddopts = {options}\n"})
    places = [("src/shop/plugin.py", 2), ("src/shop/plugin.py", 6)]
    assert run_in(repo.root, places)[1].untested == (places[1],)


def with_benchmarks(tmp_path, *lines):
    workflow = json.dumps({"on": "push", "jobs": {"a": {"steps": [{"run": line} for line in lines]}}})
    files = {"speed/conftest.py": "def pytest_benchmark_update_json():\n    pass\n", "speed/bench_a.py": ""}
    files |= {"tests/test_a.py": "def test_a():\n    assert [1]\n", "more/test_b.py": "def test_b():\n    assert [1]\n"}
    return Repo.create(tmp_path / "repo", {**files, "speed/cases.yml": "", ".github/workflows/ci.yml": workflow}).root


def test_no_folder_is_left_out_where_the_project_names_its_tests_in_its_own_way(tmp_path):
    root = with_benchmarks(tmp_path, "pytest tests", "pytest speed/bench_a.py")
    test = "def test_it():\n    assert [1]\n"
    Repo(root).commit(
        {"pytest.ini": "[pytest]\npython_files = bench_*.py\n", "speed/conftest.py": "", "speed/bench_a.py": test}
    )
    assert run_in(root)[1].passed == {"speed/bench_a.py::test_it"}


def test_the_conftest_of_benchmarks_does_not_stop_the_tests(tmp_path):
    _, run = run_in(
        with_benchmarks(
            tmp_path, "pytest tests/", "pytest speed/bench_a.py --benchmark-json a.json", "cd fetched; pytest"
        )
    )
    assert (run.stopped, run.passed) == ("", {"tests/test_a.py::test_a", "more/test_b.py::test_b"})


@pytest.mark.parametrize(
    "other",
    [
        "pytest",
        "pytest speed",
        "pytest speed/cases.yml",
        "pytest tests $MORE",
        "pytest --pyargs a tests",
        "pytest tests .",
        "cd speed; pytest",
    ],
)
def test_a_folder_that_ci_may_collect_is_not_left_out(tmp_path, other):
    project = Project.find(Git(with_benchmarks(tmp_path, "pytest tests", other)), Settings())
    assert interpreter_of(project).setup.pytest_options == ()


@pytest.mark.parametrize(
    ("body", "asserts"), [("pass", False), ("warnings.simplefilter('error')", False), ("f()", True)]
)
def test_to_forbid_warnings_asserts_nothing_unless_something_is_called(body, asserts):
    text = f"@pytest.mark.filterwarnings('error')\ndef test_quiet():\n    {body}\n"
    assert functions.functions("a.py", text)["a.py::test_quiet"].asserts == asserts
