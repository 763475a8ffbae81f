"""A test that could not be run is missing evidence, and only one that ran and failed is old debt."""

from pathlib import Path

import pytest

from tests.support.repo import FEATURE_TESTS, RIGHT, WRONG
from tests.support.script import FEATURE, Script, fenced

LEDGER = """\
RATE = 1


class Entry(Exception):
    amount = DecimalField(2)


def balance(rows):
    rows = list(rows)
    return sum(rows) * RATE
""".replace("RATE = 1", "RATE = 1\nDecimalField = int")
USES = "from shop.ledger import balance\n\n\n{}def test_balance({}):\n{}    assert balance([1, 2]) == 3\n"
DIAL = "import socket; socket.create_connection(('127.0.0.1', 1))"
CANNOT_RUN = {
    "refused": USES.format("", "", f"    {DIAL}\n"),
    "fixture": USES.format("import pytest\n@pytest.fixture\ndef db():\n    raise RuntimeError('no')\n", "db", ""),
    "collection": "import os\nos.environ['SHOP_SETTINGS']\n" + USES.format("", "", ""),
    "logged as a 500": USES.format("", "", "    print('psycopg2.OperationalError: gone')\n    assert 500 == 200\n"),
    "swallowed": USES.format("", "", f"    try:\n        {DIAL}\n    except OSError:\n        assert 500 == 200\n"),
    "skipped": USES.format("import pytest\n@pytest.mark.skip('PostgreSQL is down')\n", "", ""),
    "skipped for any reason": USES.format("import pytest\n@pytest.mark.skip('later')\n", "", ""),
    "optional module": USES.format("", "", "    import pytest; pytest.importorskip('absent_zz')\n"),
    "skipped file": "import pytest\npytest.skip('SHOP_DB_URL', allow_module_level=True)\n" + USES.format("", "", ""),
}
slow = pytest.mark.slow


def base(tests, **more):
    return {"src/shop/ledger.py": LEDGER, "tests/test_a_ledger.py": tests, **more}


@pytest.mark.parametrize(
    "why", [each if n < 3 else pytest.param(each, marks=slow) for n, each in enumerate(CANNOT_RUN)]
)
def test_code_that_only_such_a_test_runs_is_not_verified(check, why):
    ran = check({"src/shop/ledger.py": LEDGER.replace("sum", "max")}, base=base(CANNOT_RUN[why]))
    assert (ran.code, ran.json["outcome"], ran.json["tests"]["red_on_base"]) == (3, "not_verified", [])
    assert (
        "1 test did not run, and no passing test ran src/shop/ledger.py:11. The cause: "
        in ran.json["score"]["reasons"][0]
    )


@slow
def test_a_test_that_reaches_its_server_and_fails_has_run(check):
    served = "import socket; s = socket.create_server(('127.0.0.1', 0)); port = s.getsockname()[1]"
    red = USES.format(
        "", "", f"    {served}\n    socket.create_connection(('127.0.0.1', port))\n    assert 500 == 200\n"
    )
    tests = check({}, base=base(red)).json["tests"]
    assert (tests["red_on_base"], tests["not_run"]) == (["tests/test_a_ledger.py::test_balance"], [])


@slow
@pytest.mark.parametrize(
    "change",
    [
        {"src/shop/ledger.py": LEDGER.replace("RATE = 1", "RATE = 2")},
        {"src/shop/ledger.py": LEDGER.replace("    rows = list(rows)\n", "")},
        {"src/shop/ledger.py": LEDGER.replace("(rows):", "(rows, day):")},
        {"src/shop/schema.sql": "drop table entries;\n"},
    ],
    ids=["constant", "deletion", "signature", "query"],
)
def test_so_is_a_change_that_adds_no_line_to_a_function(check, change):
    assert check(change, base=base(CANNOT_RUN["refused"])).code == 3


@slow
@pytest.mark.parametrize(
    ("file", "verified"),
    [("templates/page.html", False), ("q.sql", False), ("src/shop/middleware.py", False), ("NOTES.md", True)],
)
def test_a_deleted_template_may_be_needed_by_a_test_that_did_not_run(loopdev, repo, file, verified):
    needs_a_server = "import socket\n\n\ndef test_page():\n    socket.create_connection(('127.0.0.1', 5432))\n"
    repo.commit({"tests/test_page.py": needs_a_server, file: "text = 1\n"})
    repo.write({file: None})
    result = loopdev("check", "--base", "main", "--json").json
    assert result["outcome"] == ("ready" if verified else "not_verified")


@slow
@pytest.mark.parametrize(("named", "code"), [("", 0), ("SCRIPT = 'refresh.sh'\n", 3)])
def test_a_shell_script_needs_a_test_only_if_the_code_names_it(check, named, code):
    files = base(CANNOT_RUN["refused"], **{"src/shop/tools.py": named})
    assert check({"src/shop/refresh.sh": "echo done\n"}, base=files).code == code


@slow
def test_importing_a_model_says_nothing_of_its_columns_and_a_constant_needs_only_that(check):
    files = base(CANNOT_RUN["refused"], **{"tests/test_z.py": USES.format("", "", "")})
    assert check({"src/shop/ledger.py": LEDGER.replace("RATE = 1", "RATE = 2 - 1")}, base=files).code == 0
    assert check({"src/shop/ledger.py": LEDGER.replace("Field(2)", "Field(0)")}).code == 3


def test_an_unrelated_one_blocks_nothing_and_is_counted(loopdev, repo):
    repo.commit(base(CANNOT_RUN["refused"]))
    repo.write({"src/shop/discount.py": RIGHT, "tests/test_discount.py": FEATURE_TESTS, "docs/conf.py": "A = 1\n"})
    ran = loopdev("check", "--base", "main")
    assert (ran.code, "ready: the gate passed, and 1 test did not run (score 100, gate passed" in ran.out) == (0, True)


@pytest.mark.parametrize(
    "failure",
    ["assert 1 == 2", pytest.param("import pytest\n    with pytest.raises(ConnectionError): pass", marks=slow)],
)
def test_a_test_that_ran_and_failed_is_old_debt(check, failure):
    ran = check(
        {"src/shop/ledger.py": LEDGER.replace("sum", "max")}, base=base(USES.format("", "", f"    {failure}\n"))
    )
    assert (ran.code, len(ran.json["tests"]["red_on_base"]), ran.json["tests"]["not_run"]) == (0, 1, [])


def test_a_run_says_so_before_it_spends_and_then_counts_them(quick_run, repo):
    repo.commit(base(CANNOT_RUN["refused"]))
    ran = quick_run()
    assert ran.err.index("1 test cannot run here") < ran.err.index("Code: ")
    assert (ran.code, ran.json["reason"]) == (0, "the gate passed, and 1 test did not run")


def test_a_project_none_of_whose_tests_can_run_is_refused_for_nothing(loopdev, repo, server):
    failure = "    raise RuntimeError('Requested setting DEBUG, but settings are not configured.')\n"
    repo.commit(base(USES.format("", "", failure), **{"tests/test_cart.py": None}))
    ran = loopdev("--budget", 2, FEATURE)
    assert (ran.code, server.requests, "pytest-django" in ran.err) == (2, [], True)


def runner(cases, ending):
    return f'echo "<testsuite>{cases}</testsuite>" >"$1"\n{ending}\n'


PASSES = "<testcase classname='a' name='one'/>"
FAILS = "<testcase classname='a' name='old $(date +%s%N)'><failure message='1 is not 2'/></testcase>"
OFFLINE = "<testcase classname='a' name='db'><failure message='connect ECONNREFUSED'/></testcase>"
IF_THERE = "$(test -e used.js && echo \"<testcase classname='a' name='used'/>\")"


@slow
@pytest.mark.parametrize(
    ("script", "change", "code"),
    [
        (runner(PASSES, "test ! -e b.spec.ts"), "b.spec.ts", 1),
        (runner(PASSES, "exit 1"), "used.js", 3),
        (runner(PASSES + FAILS, "exit 1"), "b.spec.ts", 1),
        (runner(PASSES + FAILS, "exit 1"), "used.js", 0),
        (runner(PASSES + OFFLINE + IF_THERE, "exit 1"), "used.js", 0),
        (runner(PASSES + OFFLINE + IF_THERE, "exit 1"), "unused.js", 3),
    ],
    ids=["new", "old", "behind an old red test", "only the old red test", "code that passes", "code that cannot run"],
)
def test_a_runners_failure_must_be_explained(loopdev, repo, script, change, code):
    repo.commit({"run.sh": script})
    repo.write({change: "exports.a = 1;\n"})
    assert loopdev("check", "--base", "main", "--test-command", "sh run.sh {junit}").code == code


def test_so_must_pytests(check):
    hook = "import os\ndef pytest_sessionfinish(session):\n    if os.path.exists('a.txt'):\n        session.exitstatus = 1\n"
    ran = check({"a.txt": "a"}, base={"conftest.py": hook})
    assert (ran.code, [each["id"] for each in ran.json["tests"]["not_passing"]]) == (1, ["the test runner"])


@pytest.mark.parametrize(
    "value",
    [
        "repr(object())",
        *(pytest.param(each, marks=slow) for each in ("__file__", "tempfile.mkdtemp()", "secrets.token_urlsafe()")),
    ],
)
def test_an_old_red_test_is_known_by_an_id_that_changes(check, value):
    tests = f"import pytest, secrets, tempfile\n@pytest.mark.parametrize('key', [{value}])\ndef test_key(key):\n    assert not key\n"
    ran = check({}, base={"tests/test_ids.py": tests})
    assert (ran.code, len(ran.json["tests"]["red_on_base"])) == (0, 1)
    assert check({"tests/test_ids.py": tests.replace("])", ", 'new'])")}).code == 1


def test_data_that_no_longer_parses_is_refused(check):
    ran = check({"prices.json": '{"a": 1,}'}, base={"prices.json": '{"a": 1}'})
    assert (ran.code, [each["source"] for each in ran.json["findings"]]) == (1, ["syntax"])


def test_a_score_is_never_shown_without_the_verdict(quick_run, loopdev):
    ran = quick_run("--max-iters", 1, script=Script(code=fenced(WRONG)))
    assert (ran.code, ran.json["score"]["aggregate"]) == (1, 100)
    assert "Score   100, gate NOT passed" in loopdev("show").out
    assert "100, gate NOT passed" in loopdev("runs").out
    assert "score 100, gate NOT passed]" in ran.err
    page = Path(loopdev("show", "--html").out.strip()).read_text()
    assert '<circle class="failed" cx="258.0" cy="174"' in page  # on the floor
