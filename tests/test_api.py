import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

import loopdev as api
from tests.support.repo import FEATURE_TESTS, OFF_BY_ONE
from tests.support.script import FEATURE, Script

TESTS, FILE = "tests/test_discount.py", "src/shop/discount.py"


def test_run_and_check_work_from_anywhere_and_print_nothing(repo, server, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    repo.commit({TESTS: FEATURE_TESTS})
    server.answer = Script()
    done = api.run(
        FEATURE,
        budget=0.1,
        repo=repo.root,
        effort="minimal",
        tests=[TESTS],
        files=[FILE],
        models={"code": "claude/haiku"},
    )
    assert (done.outcome, done.outcome.exit_code, done.score.gate_pass) == (api.Outcome.READY, 0, True)
    assert (done.budget_usd, float(done.spent_usd)) == (Decimal("0.1"), pytest.approx(server.bill))
    repo.write({FILE: OFF_BY_ONE})
    checked = api.check("main", repo=repo.root, tests=[TESTS])
    assert (checked.outcome, checked.not_passing) == ("failed", (f"{TESTS}::test_threshold_is_inclusive",))
    assert capfd.readouterr().out == ""
    with pytest.raises(api.BadInput, match="budget"):
        api.run(FEATURE, budget=-1, repo=repo.root)


def test_score_takes_a_file_or_a_mapping():
    assert api.score(Path(__file__).with_name("samples") / "format-1/report.json").gate_pass
    scored = api.score({"tests": {"passed": 1}, "findings": [{"severity": "MEDIUM"}]}, min_score=99)
    assert (scored.aggregate, scored.gate_pass) == (98.91, False)
    with pytest.raises(api.BadInput, match="severity"):
        api.score({"tests": {"passed": 1}, "findings": [{}]})


def test_importing_it_is_light_and_every_name_is_there():
    subprocess.run([sys.executable, "-c", "import loopdev, sys; assert 'pydantic' not in sys.modules"], check=True)
    assert all(getattr(api, name) for name in api.__all__)


@pytest.mark.slow
def test_a_type_checker_sees_through_it(monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(api.__file__).parents[1]))
    Path("use.py").write_text("import loopdev\n\nbranch: int = loopdev.run('a', budget=1).branch\nloopdev.invented\n")
    printed = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"], capture_output=True, text=True
    ).stdout
    assert 'has type "str | None"' in printed
    assert 'no attribute "invented"' in printed
