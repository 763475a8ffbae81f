"""Whole runs on projects as people have them."""

import subprocess
import sys

import pytest

from tests.languages.python.test_project import environment
from tests.support.repo import CART, FEATURE_TESTS, PYPROJECT, RIGHT, SHOP, Repo, made_up
from tests.support.script import CRITERIA, FEATURE, UNIT, Script, fenced
from tests.support.servers import Advisories, Index

MINIMAL = ("--budget", 0, "--effort", "minimal", "--json")


def planned(file, test_file, **more):
    return {
        "title": "Add it",
        "criteria": CRITERIA[:1],
        "units": [{**UNIT, "file": file}],
        "test_file": test_file,
        **more,
    }


@pytest.mark.parametrize(
    "files",
    [
        {"src/shop/__init__.py": "import absent_dependency\n"},
        {"tests/conftest.py": "import absent_dependency.sub\n"},
        {"tests/test_cart.py": None, "src/shop/cart.py": "import absent_dependency\n"},
    ],
    ids=["the package", "a conftest", "no tests yet"],
)
def test_a_missing_third_party_module_is_refused_with_its_fix(loopdev, repo, server, files):
    repo.commit({**files, "uv.lock": ""})
    ran = loopdev("--budget", 2, FEATURE)
    assert (ran.code, server.requests) == (2, [])
    assert "No module named 'absent_dependency" in ran.err
    assert "The likely fix: uv sync" in ran.err


def test_a_runner_that_stops_is_not_blamed_on_a_script_that_no_test_imports(loopdev, repo, server):
    conftest = "def pytest_configure():\n    raise RuntimeError('no plugin')\n"
    repo.commit({"conftest.py": conftest, "src/shop/plot.py": "import absent_dependency\n"})
    ran = loopdev("--budget", 2, FEATURE)
    assert (ran.code, "no plugin" in ran.err, "absent_dependency" in ran.err) == (2, True, False)


@pytest.mark.slow
def test_a_build_hook_needs_nothing_of_the_environment(loopdev, repo, server):
    repo.commit({"tests/test_cart.py": None, "hatch_build.py": "import absent_dependency\n"})
    plan = planned(UNIT["file"], "tests/test_discount.py")
    server.answer = Script(plan=plan)
    assert loopdev(*MINIMAL, FEATURE).json["outcome"] == "ready"


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_cart.py": "from shop.cart import unwritten\n"},
        {"tests/conftest.py": "from shop.discount import discounted\n"},
        {"tests/test_extra.py": "import absent_dependency\n", "tests/test_more.py": "def test_a():\n    assert [1]\n"},
    ],
    ids=["a name of its own", "a module of its own, in a conftest", "one optional file of tests"],
)
def test_anything_less_is_only_a_red_test(quick_run, repo, files):
    repo.commit(files)
    assert quick_run().json["outcome"] == "ready"


@pytest.mark.slow
@pytest.mark.parametrize(
    "needy",
    [
        "from shop.export import discounted\n\n\ndef test_new():\n    assert discounted(1)\n",
        "def test_new():\n    from shop.export import discounted\n\n    assert discounted(1)\n",
    ],
    ids=["on import", "in the test"],
)
def test_new_tests_that_need_a_package_which_is_not_installed_are_not_frozen(loopdev, repo, server, needy):
    optional = {"src/shop/export.py": "import absent_dependency\n", "tests/test_export.py": "import shop.export\n"}
    repo.commit({**optional, "tests/test_more.py": "def test_a():\n    assert [1]\n"})
    server.answer = script = Script(tests=[f"C1: test_new\n{fenced(needy)}", Script().answers["tests"]])
    assert loopdev(*MINIMAL, FEATURE).json["outcome"] == "ready"
    assert "Packages that are not installed\n```\nabsent_dependency\n" in script.prompts["plan"][0]
    assert "since absent_dependency is not installed" in script.prompts["tests"][1]


@pytest.mark.slow
def test_new_tests_may_join_a_file_outside_the_suite_that_has_a_red_one(loopdev, repo, server):
    old = "def test_unfinished():\n    assert sorted([2, 1]) == [2, 1]\n"
    repo.commit({"pyproject.toml": f'{PYPROJECT}testpaths = ["tests"]\n', "extra/test_more.py": old})
    server.answer = Script(plan=planned("src/shop/discount.py", "extra/test_more.py"))
    ran = loopdev(*MINIMAL, FEATURE)
    assert ran.json["outcome"] == "ready", ran.err
    assert repo.git("diff", "--name-only", "main", ran.json["branch"]).split()[0] == "extra/test_more.py"


@pytest.mark.slow
def test_a_new_top_level_module_is_not_taken_for_a_third_party(loopdev, repo, server):
    repo.commit({"tests/test_cart.py": FEATURE_TESTS.replace("shop.discount", "pricing")})
    server.answer = Script()
    assert loopdev(*MINIMAL, "--tests", "tests/test_cart.py", "--files", "pricing.py", FEATURE).code == 0


@pytest.mark.slow
def test_a_first_test_on_a_detached_head_with_hooks_and_no_identity(loopdev, server, tmp_path, monkeypatch):
    repo = Repo.create(tmp_path / "a b" / "ünï", {"shop/__init__.py": "", "shop/cart.py": CART})
    environment(repo.root / ".venv")
    repo.git("switch", "--detach")
    repo.git("config", "user.useConfigOnly", "true")
    for hook in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch '{tmp_path}/hooked'\nexit 1\n"})
        (repo.root / ".git/hooks" / hook).chmod(0o755)
    monkeypatch.chdir(repo.root / "shop")
    test = "import unittest\n\nfrom shop.discount import discounted\n\n\nclass Off(unittest.TestCase):\n"
    test += "    def test_off(self):\n        self.assertEqual(discounted(10000), 9000)\n"
    server.answer = Script(plan=planned("shop/discount.py", ""), tests=fenced(test))
    ran = loopdev(*MINIMAL, FEATURE)
    assert (ran.code, (tmp_path / "hooked").exists(), "uncommitted" in ran.err) == (0, False, False)
    assert "does not use pytest" in server.answer.prompts["tests"][0]
    assert repo.git("log", "-1", "--format=%an", ran.json["branch"]) == "loopdev\n"
    assert "--into BRANCH" in loopdev("merge", "--yes").err


@pytest.mark.slow
def test_a_project_in_a_subfolder_is_held_to_its_own_tools(loopdev, server, tmp_path, monkeypatch):
    files = {**SHOP, "pyproject.toml": f'{PYPROJECT}\n[tool.mypy]\n\n[tool.ruff.lint]\nselect = ["T201"]\n'}
    repo = Repo.create(tmp_path / "mono", {f"py/{path}": text for path, text in files.items()})
    monkeypatch.chdir(repo.root)
    flawed = [fenced(RIGHT.replace("    if", "    print(1)\n    if", 1)), fenced(f'LIMIT: int = "x"\n\n\n{RIGHT}')]
    server.answer = Script(
        plan=[planned("py/src/shop/discount.py", f"{folder}tests/test_discount.py") for folder in ("", "py/")],
        code=[*flawed, fenced(f"LIMIT: int = 1\n\n\n{RIGHT}")],
    )
    assert loopdev(*MINIMAL, FEATURE).code == 0
    assert "test_file must be in py/" in server.answer.prompts["plan"][1]
    assert "T201" in server.answer.prompts["code"][1]
    assert "py/src/shop/discount.py:1 [types" in server.answer.prompts["code"][2]


@pytest.mark.slow
def test_uncommitted_work_is_announced_or_started_from(quick_run, repo):
    repo.write({"src/shop/rates.py": "RATE = 10\n", "src/shop/cart.py": f"{CART}\n\nNEW = 1\n", ".env": "A=1\n"})
    ran = quick_run()
    assert "without your 3 uncommitted changes" in ran.err
    assert "rates.py" not in repo.git("ls-tree", "-r", ran.json["branch"])
    before = repo.state()
    ran = quick_run(
        "--include-dirty",
        script=Script(code=fenced(f"from shop.rates import RATE\n\n\n{RIGHT.replace('// 10', '// RATE')}")),
    )
    changed = repo.git("diff", "--name-only", "main", ran.json["branch"]).split()
    assert (ran.code, repo.state(), ran.json["diff"]["files"]) == (0, before, 4)
    assert changed == ["src/shop/cart.py", "src/shop/discount.py", "src/shop/rates.py", "tests/test_discount.py"]
    repo.write({"src/shop/rates.py": f"KEY = '{made_up('ghp_', 36)}'\n"})
    assert "src/shop/rates.py:1 looks like a secret" in quick_run("--include-dirty").err


POETRY = """\
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^3.11"

[[tool.poetry.source]]
name = "ours"
url = "{url}"
"""


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["pip", "uv", "poetry"])
def test_a_planned_dependency_is_audited_declared_locked_and_installed_for_the_run(
    loopdev, repo, server, monkeypatch, tool
):
    packages = {"tenths": ("from divisor import TEN\n", "divisor"), "divisor": ("TEN = 10\n",), "risky": ("", "rotten")}
    with Index(**packages, rotten=("",)) as index, Advisories(grave=["rotten"]) as osv:
        for name, value in {
            "PIP_INDEX_URL": index.url,
            "UV_DEFAULT_INDEX": index.url,
            "LOOPDEV_OSV_URL": osv.url,
        }.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.setenv("POETRY_VIRTUALENVS_CREATE", "false")
        python = environment(repo.root / ".venv") / "bin/python"
        repo.write(
            {".gitignore": ".venv\n", **({"pyproject.toml": POETRY.format(url=index.url)} if tool == "poetry" else {})}
        )
        if tool != "pip":
            subprocess.run([tool, "lock"], check=True, capture_output=True)
        repo.commit({})
        plans = [
            planned(UNIT["file"], "tests/test_discount.py", dependencies=[d])
            for d in ("invented", "risky", "tenths>=1")
        ]
        server.answer = Script(
            plan=plans, code=fenced(f"from tenths import TEN\n\n\n{RIGHT.replace('// 10', '// TEN')}")
        )
        ran = loopdev(*MINIMAL, FEATURE)
    assert ran.code == 0, ran.err
    assert "no wheel for invented" in server.answer.prompts["plan"][1]
    assert "rotten 1.0 has a CRITICAL advisory" in server.answer.prompts["plan"][2]
    assert osv.asked == {"risky", "rotten", "tenths", "divisor"}
    assert "tenths" in repo.git("show", f"{ran.json['branch']}:pyproject.toml")
    assert tool == "pip" or 'name = "divisor"' in repo.git("show", f"{ran.json['branch']}:{tool}.lock")
    assert subprocess.run([python, "-c", "import tenths"], capture_output=True).returncode == 1
    assert subprocess.run([sys.executable, "-c", "import tenths"], capture_output=True).returncode == 1
    assert "Installed for the run alone" in ran.json["notes"][1]
    assert loopdev("replay").code == 0  # with the index and the advisory service gone


@pytest.mark.slow
def test_a_plan_may_rule_that_a_doctest_changes(loopdev, repo, server):
    old = 'def discounted(total):\n    """\n    >>> discounted(10000)\n    10000\n    """\n    return total\n'
    new = RIGHT.replace(":\n", ':\n    """\n    >>> discounted(10000)\n    9000\n    """\n', 1)
    settings = PYPROJECT.replace("--disable", "--doctest-modules --disable")
    repo.commit({"pyproject.toml": settings, "src/shop/discount.py": old})
    ruling = [{"id": "src/shop/discount.py::shop.discount.discounted", "reason": "It is 9000 now."}]
    plans = [planned(file, "tests/test_discount.py", test_changes=ruling) for file in ("src/shop/a.py", UNIT["file"])]
    server.answer = script = Script(plan=plans, code=fenced(new))
    ran = loopdev(*MINIMAL, FEATURE)
    assert ran.json["outcome"] == "ready", ran.err
    assert "so a unit for that file must change it" in script.prompts["plan"][1]
    assert repo.git("show", f"{ran.json['branch']}:src/shop/discount.py") == new


@pytest.mark.slow
def test_a_doctest_that_is_ruled_to_change_may_not_just_go(loopdev, repo, server):
    docstring = '    """\n    >>> discounted(10000)\n    10000\n    """\n'
    old = RIGHT.replace(":\n", f":\n{docstring}", 1).replace("total - total // 10", "total + 0")
    repo.commit({"pyproject.toml": PYPROJECT.replace("--disable", "--doctest-modules --disable"), UNIT["file"]: old})
    name = "src/shop/discount.py::shop.discount.discounted"
    plan = planned(UNIT["file"], "tests/test_discount.py", test_changes=[{"id": name, "reason": "It is 9000 now."}])
    server.answer = Script(plan=plan, code=fenced(RIGHT.replace(":\n", ':\n    """The total to pay."""\n', 1)))
    ran = loopdev(*MINIMAL, "--max-iters", 1, FEATURE)
    assert ran.code == 1, ran.err
    assert name in server.answer.prompts["code"][-1]
