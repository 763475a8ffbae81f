"""How one scored report stands against another."""

from dataclasses import dataclass
from enum import StrEnum

from loopdev.scorer.report import Report, Stage, State, Tests
from loopdev.scorer.score import Policy, Score, score

MIN_GAIN = 0.5


class Standing(StrEnum):
    BETTER = "better"
    TIE = "tie"
    WORSE = "worse"


@dataclass(frozen=True)
class Scored:
    report: Report
    score: Score

    @classmethod
    def of(cls, report: Report, policy: Policy) -> "Scored":
        return cls(report, score(report, policy))


def compare(current: Scored, best: Scored) -> Standing:
    ours, theirs = _rank(current), _rank(best)
    if ours != theirs:
        return Standing.BETTER if ours > theirs else Standing.WORSE
    gain = round(current.score.aggregate - best.score.aggregate, 2)
    if abs(gain) <= (0 if current.report.ratings else MIN_GAIN):
        return Standing.TIE
    return Standing.BETTER if gain > 0 else Standing.WORSE


def regressed(current: Report, previous: Report) -> bool:
    """Whether security got worse, by the checks that ran on both trees."""
    one_sided = (_ran(current) ^ _ran(previous)) if current.checks and previous.checks else set()
    if current.leaked and not previous.leaked and "secrets" not in one_sided:
        return True
    if current.critical_cves > previous.critical_cves and "dependencies" not in one_sided:
        return True
    comparable = current.findings_listed and previous.findings_listed
    return comparable and _security_penalty(current, one_sided) > _security_penalty(previous, one_sided)


def _rank(scored: Scored) -> tuple[int, ...]:
    report = scored.report
    return (report.floors_intact, *_test_rank(report.tests), list(Stage).index(report.stage), -scored.score.blocking)


def _test_rank(tests: Tests) -> tuple[int, int]:
    """A file that cannot be imported hides how many cases its tests have.

    So where tests are named, red functions are counted first and passing cases second: otherwise an import
    error would rank above code that passes most of a parametrized test.
    """
    if not tests.failures:
        return -tests.red, 0
    return -len({failure.id.partition("[")[0] for failure in tests.failures}), tests.passed + len(tests.flaky)


def _ran(report: Report) -> set[str]:
    return {check.name for check in report.checks if check.state is not State.ERRORED}


def _security_penalty(report: Report, ignored: set[str]) -> int:
    return sum(f.severity.penalty for f in report.findings if f.insecure and f.source not in ignored)
