"""A deliberate change of an old test: what needs a person's word, and how they give it."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from loopdev.jobs.check import old_tests
from loopdev.reviewers.tests import retired
from loopdev.scorer.report import Failure, Report
from loopdev.scorer.report import Tests as Counts
from tests.support.action import Job
from tests.support.repo import CART, CART_TESTS
from tests.support.script import Script

FREE = "tests/test_cart.py::test_shipping_is_free_from_5000"
SMALL = "tests/test_cart.py::test_small_orders_pay_for_shipping"
DELIBERATE = {
    "src/shop/cart.py": CART.replace(">= 5000", "> 5000"),
    "tests/test_cart.py": CART_TESTS.replace("shipping(5000) == 0", "shipping(5000) == 499"),
}
HELPER = "\n\ndef _cents(euros):\n    return euros * 100\n"
OLD = """from shop.cart import _cents, shipping
def test_helper():
    assert _cents(2) == 200
def test_through_it():
    assert shipping(_cents(60)) == 0
def test_low():
    cost = shipping(10)
    assert cost == 499
def test_bound():
    assert shipping(20) < 500
"""
TABLE = """import pytest
from shop.cart import shipping
CASES = [(10, 499), (20, 499), (500, 499), (6000, 0)]
@pytest.mark.parametrize(("total", "wanted"), CASES)
def test_table(total, wanted):
    assert shipping(total) == wanted
"""


def test_the_flags_are_as_short_as_they_can_be_and_no_wider():
    changed = ["a.py::x", "a.py::y[1]", "b.py::C::x", "b.py::f[1]", "b.py::f[2]", "b.py::g[it's $HOME]"]
    failures = (*(Failure(name, changed=True) for name in changed), Failure("c.py::red"))
    needed = old_tests.needed(Report(Counts(failures=failures)), [*changed, "b.py::g[2]", "c.py::red"])
    assert needed == ("a.py", "b.py::C", "b.py::f", "b.py::g[it's $HOME]")
    assert tuple(shlex.split(old_tests.flags(needed))[1::2]) == needed


def test_only_a_test_that_loses_no_assertion_may_go(change):
    base = {"src/shop/cart.py": CART + HELPER, "tests/test_old.py": OLD}
    made = change({"src/shop/cart.py": CART, "tests/test_old.py": TABLE}, base)
    gone = [f"tests/test_old.py::test_{name}" for name in ("helper", "through_it", "low", "bound")]
    assert retired.of_removed_helpers(made, gone) == {gone[0]}
    assert retired.merged(made, gone, ["tests/test_old.py::test_table"]) == {gone[2]}
    assert retired.merged(made, gone, ["tests/test_old.py::test_another"]) == set()


@pytest.mark.parametrize(
    ("old_use", "new_use", "may_go"),
    [("test_cost()", "cost()", True), ("499", "499", False), ("test_cost()", "499", False), ("499", "cost()", False)],
)
def test_a_test_may_become_a_helper_only_if_other_tests_called_it_and_still_do(change, old_use, new_use, may_go):
    module = "from shop.cart import shipping\ndef {}():\n    return shipping(1)\ndef test_it():\n    assert {} == 499\n"
    made = change(
        *({"tests/test_old.py": module.format(*each)} for each in (("cost", new_use), ("test_cost", old_use)))
    )
    assert bool(retired.renamed_helpers(made, ["tests/test_old.py::test_cost"])) == may_go


@pytest.mark.parametrize(
    ("exports", "may_go"), [("", True), ("from ._cli import width\n", False), ("from ._cli import *\n", False)]
)
def test_a_private_modules_function_may_go_with_its_test_unless_it_is_exported(change, exports, may_go):
    base = {"src/shop/_cli.py": "def width():\n    return 80\n", "src/shop/__init__.py": exports}
    base["tests/test_old.py"] = "from shop._cli import width\ndef test_width():\n    assert width() == 80\n"
    made = change({"src/shop/_cli.py": "", "src/shop/__init__.py": "", "tests/test_old.py": None}, base)
    assert bool(retired.of_removed_helpers(made, ["tests/test_old.py::test_width"])) == may_go


@pytest.mark.slow
def test_merged_tests_and_removed_helpers_need_no_flag_and_hide_no_fault(repo, loopdev):
    old = OLD.partition("def test_bound")[0]
    new = f"{TABLE}def test_through_it():\n    assert shipping(6000) == 0\n"
    base = {"src/shop/_compat.py": "NEW = True\nNEWER = False\n", "tests/conftest.py": "from shop._compat import NEW\n"}
    repo.commit({**base, "src/shop/cart.py": CART + HELPER, "tests/test_old.py": old})
    removed = {"src/shop/_compat.py": "NEWER = False\n", "tests/conftest.py": None, "src/shop/cart.py": CART}
    repo.write({**removed, "tests/test_old.py": new})
    ran = loopdev("check", "--base", "main")
    assert ran.code == 0, ran.out
    broken = CART.replace(">= 5000", ">= 5000 or total == 10")
    repo.write({"src/shop/cart.py": broken, "tests/test_old.py": new.replace("(10, 499)", "(10, 0)")})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, ran.json["needed_test_changes"]) == (1, ["tests/test_old.py::test_low"])


@pytest.mark.slow
@pytest.mark.parametrize("hides_a_fault", [False, True])
def test_a_file_of_tests_may_move_while_the_set_up_changes(repo, loopdev, hides_a_fault):
    repo.commit({"tests/conftest.py": "import shop.cart\nA = 1\n"})
    set_up = "shop.cart.shipping = lambda total: 499 * (total < 5000)" if hides_a_fault else "A = 2"
    moved = {"tests/test_cart.py": None, "tests/test_shipping.py": CART_TESTS}
    code = DELIBERATE["src/shop/cart.py"] if hides_a_fault else CART
    repo.write({**moved, "tests/conftest.py": f"import shop.cart\n{set_up}\n", "src/shop/cart.py": code})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, ran.json["needed_test_changes"]) == ((1, [FREE]) if hides_a_fault else (0, []))


@pytest.mark.slow
def test_one_message_has_every_flag_and_a_star_stands_for_them(repo, loopdev):
    edited = DELIBERATE["tests/test_cart.py"].replace("def test_small_orders", "def small_orders")
    repo.write({**DELIBERATE, "tests/test_cart.py": edited})
    ran = loopdev("check", "--base", "main")
    assert (ran.code, f"add: --allow-test-change {FREE} --allow-test-change {SMALL}\n" in ran.out) == (1, True)
    ran = loopdev("check", "--base", "main", "--allow-test-change", "*", "--json")
    assert (ran.code, ran.json["allowed_test_changes"]) == (0, [FREE, SMALL])


@pytest.mark.slow
@pytest.mark.parametrize("allowed", [True, False])
def test_with_a_budget_a_model_rules_and_the_result_says_so(repo, loopdev, server, allowed):
    repo.write(DELIBERATE)
    server.answer = script = Script(old_tests={"rulings": [{"id": FREE, "allowed": allowed, "reason": "As read."}]})
    ran = loopdev("check", "--base", "main", "--budget", 1)
    assert (ran.code, script.asked["review"], "--allow-test-change" in ran.out) == (not allowed, allowed, not allowed)
    assert f"a model, not a person, {'allowed' if allowed else 'refused'} the change of {FREE}: As read." in ran.out


class Permissions(BaseHTTPRequestHandler):
    def do_GET(self):
        known = {f"/repos/o/r/collaborators/{name}/permission": name for name in ("write", "read")}
        is_known = self.path in known and self.headers["Authorization"] == "Bearer dummy"
        self.send_response(200 if is_known else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"permission": known.get(self.path)}).encode())


@pytest.mark.slow
def test_the_label_counts_only_from_a_maintainer_and_for_that_head(repo, tmp_path):
    earlier = repo.git("rev-parse", "HEAD").strip()
    head = repo.git("commit-tree", "HEAD^{tree}", "-p", earlier, "-m", "The head").strip()
    merge = repo.git("commit-tree", "HEAD^{tree}", "-p", earlier, "-p", head, "-m", "GitHub's merge").strip()
    repo.git("checkout", "--detach", merge)
    request = {"head": {"sha": head}, "labels": [{"name": "allow"}, {"name": "bug"}]}
    sender = {"login": "write", "type": "User"}
    labeled = {"action": "labeled", "label": {"name": "allow"}, "pull_request": request, "sender": sender}
    events = {
        "a maintainer": labeled,
        "a later push": {"action": "synchronize", "pull_request": request, "sender": sender},
        "another label": {**labeled, "label": {"name": "bug"}},
        "another head": {**labeled, "pull_request": {**request, "head": {"sha": earlier}}},
        "a triager": {**labeled, "sender": {**sender, "login": "read"}},
        "a stranger": {**labeled, "sender": {**sender, "login": "nobody"}},
        "a bot": {**labeled, "sender": {**sender, "type": "Bot"}},
        "no pull request": {"before": earlier},
    }
    with HTTPServer(("127.0.0.1", 0), Permissions) as api:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        env = {"GITHUB_API_URL": f"http://127.0.0.1:{api.server_port}", "GITHUB_REPOSITORY": "o/r", "GITHUB_SHA": merge}
        jobs = {
            name: Job(tmp_path / name, "pull_request", each, {"label": "allow"}, env) for name, each in events.items()
        }
        assert {job.run("Read the label") for job in jobs.values()} == {0}
        api.shutdown()
    assert [name for name, job in jobs.items() if "steps.label.outputs.allowed" in job.context] == ["a maintainer"]


@pytest.mark.slow
def test_an_old_test_that_needs_an_earlier_one_is_not_blamed_on_its_edit(repo, loopdev):
    first = "import os\n\n\ndef test_sets_up():\n    os.environ['SHOP'] = 'open'\n    assert os.environ['SHOP']\n"
    later = "import os\n\n\ndef test_needs_it():\n    assert os.environ['SHOP'] == 'open'\n"
    repo.commit({"tests/test_a.py": first, "tests/test_z.py": later})
    repo.write({"tests/test_z.py": f"{later}    assert os.environ['SHOP'] != 'shut'\n"})
    ran = loopdev("check", "--base", "main")
    assert ran.code == 0, ran.out


@pytest.mark.slow
def test_a_fixture_may_follow_a_renamed_function_and_hides_no_fault(repo, loopdev):
    code = "import functools\nimport os\n\n\n@functools.cache\ndef _mode():\n    return os.environ['MODE']\n\n\ndef greet():\n    return _mode()\n"
    tests = "import pytest\nfrom shop import a\n\n\n@pytest.fixture(autouse=True)\ndef fresh():\n    a._mode.cache_clear()\n\n\n"
    tests += "@pytest.mark.parametrize('mode', 'xy')\ndef test_it(monkeypatch, mode):\n    monkeypatch.setenv('MODE', mode)\n"
    tests += "    assert a.greet() == mode\n"
    repo.commit({"src/shop/a.py": code, "tests/test_a.py": tests})
    code, tests = (each.replace("_mode", "current") for each in (code, tests))
    repo.write({"src/shop/a.py": code, "tests/test_a.py": tests})
    ran = loopdev("check", "--base", "main")
    assert ran.code == 0, ran.out
    louder = code.replace("return current()", "return current().upper()")
    repo.write({"src/shop/a.py": louder, "tests/test_a.py": tests.replace("== mode", "== mode.upper()")})
    assert loopdev("check", "--base", "main", "--json").json["needed_test_changes"] == ["tests/test_a.py"]
