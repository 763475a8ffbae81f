import pytest

from loopdev.scorer.progress import Scored, Standing, compare, regressed
from loopdev.scorer.report import Axis, Check, Failure, Finding, Report, Severity, Stage, State
from loopdev.scorer.report import Tests as Counts
from loopdev.scorer.score import Policy, score
from loopdev.scorer.stop import Limits, Outcome, stop

GREEN = Counts(passed=3)


def found(severity, axis=Axis.CORRECTNESS, source="x", times=1):
    return (Finding(source, axis, Severity[severity], ""),) * times


def test_a_check_that_errored_is_never_a_pass():
    result = score(Report(GREEN, checks=(Check("security", State.ERRORED, "it crashed"),)), Policy())
    assert (result.aggregate, result.gate_pass, result.verified) == (100, False, False)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (Report(Counts(failed=9)), Report(GREEN, leaked=True)),
        (Report(Counts(1, 1), found("HIGH", times=5)), Report(Counts(1, 2))),
        (Report(GREEN, found("HIGH", times=3), stage=Stage.JUDGE), Report(GREEN, found("HIGH"), stage=Stage.REVIEW)),
        (Report(GREEN, found("MEDIUM", times=20)), Report(GREEN, found("HIGH"))),
        (Report(GREEN), Report(GREEN, found("LOW", times=2))),
        (
            Report(Counts(7, 3, failures=tuple(Failure(f"t::a[{n}]") for n in range(3)))),
            Report(Counts(0, 0, 1, failures=(Failure("t::a"),))),
        ),
    ],
    ids=["floors", "red tests", "stage", "blocking findings", "aggregate", "cases that never ran"],
)
def test_progress(better, worse):
    better, worse = Scored.of(better, Policy()), Scored.of(worse, Policy())
    assert (compare(better, worse), compare(worse, better)) == (Standing.BETTER, Standing.WORSE)


def test_half_a_point_is_a_tie():
    assert compare(Scored.of(Report(GREEN), Policy()), Scored.of(Report(GREEN, found("LOW")), Policy())) is Standing.TIE


def test_only_checks_that_ran_on_both_trees_can_show_a_regression():
    tools, review = Check("security", State.PASSED), Check("review", State.FOUND)
    reviewed = Report(GREEN, found("HIGH", Axis.SECURITY, "review"), checks=(tools, review))
    assert not regressed(reviewed, Report(GREEN, checks=(tools,)))
    assert regressed(reviewed, Report(GREEN, checks=(tools, review)))


def test_the_first_stop_rule_wins():
    facts = {"regressed": True, "passed": True, "obstacle": Outcome.BUDGET, "iteration": 10, "stalled": 2}
    seen = []
    for name in list(facts):
        seen.append(stop(Limits(), **facts))
        facts[name] = {"obstacle": None, "iteration": 9}.get(name, 0)
    assert seen == ["security_regression", "ready", "budget", "max_iters", "plateau"]
    assert stop(Limits(), **facts) is None
