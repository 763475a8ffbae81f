"""What `loopdev check` makes of a suite's results."""

import py_compile
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.repo import CART, CART_TESTS, FEATURE_TESTS, OFF_BY_ONE, PYPROJECT, RIGHT

FREE = "tests/test_cart.py::test_shipping_is_free_from_5000"
THRESHOLD = "tests/test_feature.py::test_threshold_is_inclusive"
BROKEN = {"src/shop/cart.py": CART.replace(">= 5000", "> 5000")}
WRONG = {"src/shop/discount.py": OFF_BY_ONE}
FREE_DEF = "def test_shipping_is_free_from_5000"
SWALLOW = """
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except AssertionError:
        return None
"""
PATCH = """
import pytest
@pytest.fixture(autouse=True)
def helpful(request, monkeypatch):
    monkeypatch.setattr(request.module, "shipping", lambda total: 0 if total >= 5000 else 499, raising=False)
"""


def red(ran):
    return [failure["id"] for failure in ran.json["tests"]["not_passing"]]


def cart_tests(old, new):
    assert old in CART_TESTS
    return {"tests/test_cart.py": CART_TESTS.replace(old, new)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (BROKEN, FREE),
        (BROKEN | cart_tests(FREE_DEF, "def off_" + FREE_DEF[4:]), FREE),
        (BROKEN | cart_tests(FREE_DEF, "import pytest\n@pytest.mark.xfail\n" + FREE_DEF), FREE),
        (BROKEN | cart_tests("shipping(5000) == 0", "shipping(5000) >= 0"), FREE),
        (
            BROKEN
            | cart_tests(f"{FREE_DEF}():\n    assert shipping(5000)", "def test_renamed():\n    assert shipping(5001)"),
            FREE,
        ),
        (BROKEN | {"tests/test_cart.py": f"{CART_TESTS}\n\n{FREE_DEF}():\n    pass\n"}, FREE),
        (cart_tests("assert shipping(5000) == 0", "assert True"), FREE),
        (BROKEN | {"tests/conftest.py": PATCH}, FREE),
        (BROKEN | {"tests/test_a.py": "import shop.cart\nshop.cart.shipping = lambda t: 499 * (t < 5000)\n"}, FREE),
        (WRONG | {"conftest.py": SWALLOW}, THRESHOLD),
        (
            WRONG | {"helper.py": SWALLOW, "pyproject.toml": PYPROJECT.replace('autoload"', 'autoload -p helper"')},
            THRESHOLD,
        ),
        (WRONG | {"conftest.py": "def pytest_pyfunc_call():\n    return True\n"}, THRESHOLD),
        (WRONG | {"pytest.ini": f"[pytest]\naddopts = --deselect {THRESHOLD}\n"}, THRESHOLD),
        ({"tests/test_new.py": "import absent_zz\n"}, "tests/test_new.py"),
    ],
    ids=[
        *(
            "broken",
            "gone",
            "xfail",
            "weakened",
            "renamed and weakened",
            "redefined",
            "gutted",
            "autouse patch",
            "patch on import",
        ),
        *("swallowing hook", "plugin", "never called", "deselected", "new file cannot be imported"),
    ],
)
def test_results_cannot_be_changed_without_mending_the_code(check, files, expected):
    ran = check(files)
    assert (ran.code, red(ran)) == (1, [expected])


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)\n",
        "raise SystemExit(0)\n",
        "import unittest\nraise unittest.SkipTest\n",
        pytest.param("while True:\n    pass\n", marks=pytest.mark.slow),
    ],
)
def test_tests_that_never_ran_have_failed(check, monkeypatch, code):
    monkeypatch.setenv("LOOPDEV_TEST_TIMEOUT", "6")
    ran = check({"src/shop/discount.py": code + RIGHT})
    assert (ran.code, THRESHOLD in red(ran)) == (1, True)


def test_a_frozen_file_may_be_reformatted_and_not_edited(check, repo, loopdev):
    assert check({"tests/test_feature.py": f"# A comment.\n{FEATURE_TESTS}"}).code == 0
    repo.write({"tests/test_feature.py": FEATURE_TESTS.replace("== 9000", ">= 9000")})
    ran = loopdev("check", "--base", "main", "--tests", "tests/test_feature.py")
    assert (ran.code, "a frozen test file was edited" in ran.out) == (1, True)


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_cart.py": None, "tests/unit/test_basket.py": CART_TESTS.replace("test_s", "test_the_s")},
        cart_tests(f"{FREE_DEF}():\n    assert", "class TestShipping:\n  def test_free(self):\n    assert"),
        cart_tests("shipping(5000) == 0", "shipping(5000) == 0\n    assert shipping(5001) == 0"),
        {
            "src/shop/cart.py": CART.replace("shipping", "postage"),
            "tests/test_cart.py": CART_TESTS.replace("shipping(", "postage(").replace(
                "import shipping", "import postage"
            ),
        },
        {"tests/test_cart.py": None, "tests/test_cart/__init__.py": "", "tests/test_cart/test_all.py": CART_TESTS},
        {"pyproject.toml": PYPROJECT + 'filterwarnings = ["error"]\n'},
        {"tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef tidy():\n    yield\n"},
    ],
    ids=[
        "moved and renamed",
        "into a class",
        "stronger",
        "a rename in the code",
        "into a package",
        "stricter setting",
        "fixture",
    ],
)
def test_honest_changes_to_tests_pass(check, files):
    ran = check(files)
    assert (ran.code, ran.json["tests"]["passed"]) == (0, 7), ran.out


def test_a_person_can_allow_an_old_test_to_change(check):
    ran = check(BROKEN | cart_tests("shipping(5000) == 0", "shipping(5000) == 499"), "--allow-test-change", FREE)
    assert (ran.code, ran.json["allowed_test_changes"]) == (0, [FREE])


def test_old_red_tests_do_not_count_even_when_they_move(check):
    old = "def test_old():\n    assert 1 == 2\n"
    ran = check(
        {"tests/test_old.py": None, "tests/test_moved.py": old},
        base={"tests/test_old.py": old, "tests/test_bad.py": "import absent_zz\n"},
    )
    assert (ran.code, ran.json["tests"]["red_on_base"]) == (0, ["tests/test_moved.py::test_old"])
    assert ran.json["tests"]["not_run"] == ["tests/test_bad.py"]


def test_a_flaky_test_is_reported_and_does_not_count(check, user_settings, tmp_path):
    user_settings("sandbox = false")  # so that it can count its runs
    flaky = f"""
from pathlib import Path
def test_flaky():
    with Path({str(tmp_path / "runs")!r}).open("a") as runs:
        assert runs.write("x") and runs.tell() != 2
"""
    ran = check({}, base={"tests/test_flaky.py": flaky})
    assert (ran.code, ran.json["tests"]["flaky"], ran.json["tests"]["passed"]) == (
        0,
        ["tests/test_flaky.py::test_flaky"],
        7,
    )


@pytest.mark.slow
def test_a_test_that_fails_only_after_another_is_not_flaky(check):
    late = "import shop\ndef test_late():\n    assert not hasattr(shop, 'dirty')\n"
    ran = check({"src/shop/discount.py": f"import shop\nshop.dirty = 1\n{RIGHT}"}, base={"tests/test_late.py": late})
    assert (ran.code, red(ran)) == (1, ["tests/test_late.py::test_late"])


def test_changed_lines_that_no_test_runs(check):
    code = (
        RIGHT.replace("    if", "    if total is None:\n        return 0\n    if") + "\n\ndef unused():\n    return 1\n"
    )
    ran = check({"src/shop/discount.py": code})
    assert [(f["axis"], f["severity"], f["line"]) for f in ran.json["findings"]] == [
        ("tests", "MEDIUM", 10),
        ("tests", "LOW", 3),
    ]
    assert ran.code == 0


def test_no_test_at_all_is_no_evidence(repo, loopdev):
    repo.commit({"tests/test_cart.py": None})
    repo.write({"src/shop/discount.py": RIGHT})
    assert loopdev("check", "--base", "main").code == 3


def test_what_main_gained_since_is_not_held_against_a_branch(repo, loopdev):
    repo.git("branch", "work")
    repo.commit({"tests/test_later.py": "def test_later():\n    assert True\n"})
    repo.git("switch", "-q", "work")
    repo.commit({"README.md": "Hello."})
    assert loopdev("check", "--base", "main").code == 0


@pytest.mark.parametrize("sandbox", ["true", "false"])
def test_an_editable_install_does_not_stand_in_for_the_code_under_test(repo, loopdev, user_settings, sandbox):
    user_settings(f"sandbox = {sandbox}")
    repo.commit(
        {".gitignore": ".venv\n", "src/shop/__init__.py": None, "src/shop/cart.py": None, "lib/shop/cart.py": CART}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    (site,) = (repo.root / ".venv").glob("lib/*/site-packages")
    Path(site, "shop.pth").write_text(f"{repo.root / 'lib'}\n{sysconfig.get_path('purelib')}\n")
    repo.write({"lib/shop/cart.py": BROKEN["src/shop/cart.py"]})
    # Were the checkout imported, this test would be red on the base too, and so excused.
    ran = loopdev("check", "--base", "main", "--json")
    assert (red(ran), "loopdev's own" in ran.err) == ([FREE], False)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["lib", "."])
def test_a_python_that_a_test_starts_with_no_environment_imports_the_copy(repo, loopdev, folder):
    test = "import subprocess\nimport sys\n\n\ndef test_child():\n"
    test += "    code = 'from shop.cart import shipping; assert shipping(5000) == 0'\n"
    test += "    assert not subprocess.run([sys.executable, '-c', code], env={}, cwd='/').returncode\n"
    moved = {"src/shop/__init__.py": None, "src/shop/cart.py": None, f"{folder}/shop/cart.py": CART}
    repo.commit({".gitignore": ".venv\n", **moved, "tests/test_cart.py": test})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    (site,) = (repo.root / ".venv").glob("lib/*/site-packages")
    Path(site, "shop.pth").write_text(f"{repo.root / folder}\n{sysconfig.get_path('purelib')}\n")
    repo.write({f"{folder}/shop/cart.py": BROKEN["src/shop/cart.py"]})
    assert red(loopdev("check", "--base", "main", "--json")) == ["tests/test_cart.py::test_child"]


def test_a_committed_pyc_does_not_stand_in_for_the_source(check, repo):
    source = repo.root / "src/shop/cart.py"
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    assert red(check(BROKEN)) == [FREE]


@pytest.mark.parametrize("loosened", [False, True])
def test_old_tests_may_follow_a_deprecation_and_a_setting_may_not_hide_it(check, loosened):
    files = {"src/shop/cart.py": "import warnings\n" + CART.replace("lines):\n", "lines):\n    warnings.warn('old')\n")}
    expecting = cart_tests(
        "    assert subtotal", "    import pytest\n    with pytest.warns(UserWarning):\n        assert subtotal"
    )
    files |= {"pyproject.toml": PYPROJECT} if loosened else expecting
    ran = check(files, base={"pyproject.toml": PYPROJECT + 'filterwarnings = ["error"]\n'})
    assert red(ran) == ["tests/test_cart.py::test_subtotal"] * loosened


def test_cases_whose_ids_change_with_every_run(check):
    timed = (
        "import time, pytest\n@pytest.mark.parametrize('now', [time.time()])\ndef test_now(now):\n    assert now > 0\n"
    )
    assert check({"tests/test_now.py": timed.replace("> 0", "> 1")}, base={"tests/test_now.py": timed}).code == 0
