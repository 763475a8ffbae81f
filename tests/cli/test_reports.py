import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = json.loads((ROOT / "tests/samples/reports.json").read_text())
CLEAN = CASES["reports"]["clean"]["text"]


def saved(name):
    Path(f"{name}.json").write_text(CASES["reports"][name]["text"], encoding="utf-8")
    return f"{name}.json"


@pytest.mark.parametrize("name", CASES["reports"])
def test_score(loopdev, name):
    case, ran = CASES["reports"][name], loopdev("score", saved(name), "--json")
    assert ran.code in case["exit"]
    if ran.code == 2:
        assert f"{name}.json" in ran.err
        assert not ran.out
    elif "aggregate" in case:
        assert ran.json["aggregate"] == case["aggregate"]


@pytest.mark.parametrize("name", CASES["dry_runs"])
def test_dry_run(loopdev, name):
    case = CASES["dry_runs"][name]
    ran = loopdev("--dry-run", *shlex.split(case["flags"]), "--reports", *map(saved, case["reports"]), "--json")
    assert ran.code == case["exit"]
    if ran.code == 2:
        assert not Path(".loopdev").exists()
    for key in {"outcome", "iterations", "spent_usd"} & case.keys():
        assert ran.json[key] == case[key]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_report_opens_however_it_was_saved(loopdev, encoding):
    report = {"tests": {"passed": 1}, "findings": [{"severity": "low", "summary": "naïve"}]}
    Path("r.json").write_bytes(json.dumps(report, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding))
    assert loopdev("score", "r.json", "--json").json["aggregate"] == 99.73


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 200_000, "nested too deeply"),
        ('{"tests": {"passed": 1, "failed": null}, "findings": []}', "failed: null is not a count"),
        ('{"tests": {"passed": 1e999999}, "findings": []}', "is not a count"),
        ('{"format": 2, "tests": {"passed": 1}, "findings": []}', "Upgrade loopdev"),
        ('{"tests": {"passed": 1}, "findings": [], "cost_usd": -1}', "not an amount"),
        ('{"tests": {"passed": 1}, "findings": [{"severity": "low"}, {"severity": "hihg"}]}', "item 2"),
    ],
    ids=range(6),
)
def test_a_bad_report_is_refused_with_its_cause(loopdev, text, message):
    Path("r.json").write_text(text)
    ran = loopdev("score", "r.json")
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_a_capital_letter_cannot_hide_failures(loopdev):
    Path("r.json").write_text('{"tests": {"passed": 1, "Failed": 2}, "findings": []}')
    assert loopdev("score", "r.json").code == 1


def test_weights_and_floors_are_settings(loopdev):
    Path("loopdev.toml").write_text("[weights]\nsecurity = 8\n[floors]\nsecurity = 97\n")
    score = loopdev("score", saved("source_bandit"), "--json").json
    assert (score["aggregate"], score["reasons"]) == (98.0, ["security 96 is below its floor of 97"])


def test_a_runs_own_reports_score_and_cost_the_same(loopdev):
    first = loopdev(
        "--dry-run", "--budget", 1, "--dry-cost", 0.25, "--reports", saved("high"), saved("clean"), "--json"
    ).json
    again = loopdev(
        "--dry-run", "--budget", 1, "--reports", *sorted(Path(first["run_dir"]).glob("report-*")), "--json"
    ).json
    assert (again["score"], again["spent_usd"]) == (first["score"], 0.5)


def test_a_run_never_overwrites_a_file(loopdev):
    Path("PLAN.md").write_text("mine")
    ran = loopdev("--dry-run", "--budget", 1, "--run-dir", ".", "--reports", saved("clean"))
    assert (ran.code, Path("PLAN.md").read_text()) == (2, "mine")


def script(name, *args):
    return subprocess.run([sys.executable, ROOT / "scripts" / name, *args], capture_output=True, text=True)


def test_loop_audit_takes_loop_engineers_flags():
    done = script("loop_audit.py", saved("source_bandit"), "--min-score", "99", "--json-out", "out.json")
    assert done.returncode == 1
    assert json.loads(done.stdout) == json.loads(Path("out.json").read_text())
    assert json.loads(done.stdout)["reasons"] == ["aggregate 98.91 is below 99"]


def test_loop_engineer_writes_the_three_artifacts():
    flags = ["--dry-run", "--budget", "1.00", "--score", "90", "--feature", "x", "--run-dir", "out"]
    assert script("loop_engineer.py", *flags, "--reports", saved("high"), saved("clean")).returncode == 0
    assert Path("out/loop-run-log.md").read_text().splitlines()[2:] == [
        "| iter | aggregate | tests | sec-floor | gate | cost $ |",
        "|---|---|---|---|---|---|",
        "| 1 | 97.27 | green | ok | fail | 0.0100 |",
        "| 2 | 100.0 | green | ok | pass | 0.0100 |",
    ]
    assert "- cap: $1.00\n- spent: $0.02\n- remaining: $0.98\n- iterations: 2" in Path("out/loop-budget.md").read_text()
    assert "Best aggregate: 100.0\n\nStatus: ready" in Path("out/PROCESS.md").read_text()


def test_the_example_reports_run_right_after_installing(loopdev):
    result = loopdev("demo", "--dry-run", "--dir", "demo", "--json").json
    assert (result["outcome"], result["iterations"]) == ("ready", 3)
