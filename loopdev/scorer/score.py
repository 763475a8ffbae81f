"""Axes, aggregate and gate."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from loopdev.errors import BadInput, unknown
from loopdev.scorer import rubric
from loopdev.scorer.report import Axis, Report, Severity
from loopdev.wording import counted

WEIGHTS: Mapping[Axis, float] = {
    Axis.CORRECTNESS: 3,
    Axis.SECURITY: 3,
    Axis.TESTS: 2,
    Axis.TECH_DEBT: 1,
    Axis.STYLE: 1,
    Axis.AI_FIRST: 1,
}

T = TypeVar("T")


@dataclass(frozen=True)
class Policy:
    min_score: float = 90
    weights: Mapping[Axis, float] = field(default_factory=lambda: WEIGHTS)
    floors: Mapping[Axis, float] = field(default_factory=dict)

    @classmethod
    def of(cls, min_score: float, weights: Mapping[str, float], floors: Mapping[str, float]) -> "Policy":
        """A policy from settings, whose weights need name only the axes that they change."""
        merged = {**WEIGHTS, **_by_axis(weights, "weights")}
        if not any(merged.values()):
            raise BadInput("weights: at least one axis needs a weight above 0.")
        return cls(min_score, merged, _by_axis(floors, "floors"))


@dataclass(frozen=True)
class Score:
    """Of prose, the axes are the rubric's dimensions, the figures go from 1 to 5, and there is a `band`."""

    per_axis: dict[str, float]
    aggregate: float
    counts: dict[Severity, int]
    tests_green: bool
    security_floor_ok: bool
    min_score: float
    gate_pass: bool
    reasons: tuple[str, ...]
    verified: bool
    band: str | None = None

    @property
    def blocking(self) -> int:
        return self.counts[Severity.CRITICAL] + self.counts[Severity.HIGH]

    def __str__(self) -> str:
        return with_verdict(self.aggregate, passed=self.gate_pass)


def with_verdict(aggregate: float, *, passed: bool) -> str:
    """Red tests cost no points, so the number alone would mislead. It is never shown without this."""
    return f"{aggregate:g}, gate passed" if passed else f"{aggregate:g}, gate NOT passed"


def score(report: Report, policy: Policy) -> Score:
    penalties = Counter[Axis]()
    counts = dict.fromkeys(Severity, 0)
    for finding in report.findings:
        penalties[finding.axis] += finding.severity.penalty
        counts[finding.severity] += 1
    axes = {str(axis): (policy.weights[axis], float(max(0, 100 - penalties[axis]))) for axis in Axis}
    needed, floors = policy.min_score, policy.floors
    if report.ratings:  # a missing one counts as the lowest, so that leaving it out never helps
        axes = {each.name: (each.weight, each.score or rubric.LOWEST) for each in report.ratings}
        needed, floors = rubric.on_scale(policy.min_score), {}
    per_axis = {name: value for name, (_, value) in axes.items()}
    aggregate = round(sum(w * value for w, value in axes.values()) / sum(w for w, _ in axes.values()), 2)

    gaps = report.missing_evidence
    objections = (
        (report.tests.red, f"{counted(report.tests.red, 'required test')} not passing"),
        (report.leaked, "a secret was leaked"),
        (report.critical_cves, counted(report.critical_cves, "critical CVE")),
        *((counts[level], counted(counts[level], f"{level} finding")) for level in Severity if level.blocks),
        (aggregate < needed, f"aggregate {aggregate:g} is below {needed:g}"),
        *(
            (per_axis[axis] < floor, f"{axis} {per_axis[axis]:g} is below its floor of {floor:g}")
            for axis, floor in floors.items()
        ),
    )
    reasons = (*gaps, *(reason for applies, reason in objections if applies))
    return Score(
        per_axis=per_axis,
        aggregate=aggregate,
        counts=counts,
        tests_green=report.tests.green,
        security_floor_ok=report.floors_intact,
        min_score=needed,
        gate_pass=not reasons,
        reasons=reasons,
        verified=not gaps,
        band=rubric.band(aggregate) if report.ratings else None,
    )


def _by_axis(values: Mapping[str, T], setting: str) -> dict[Axis, T]:
    axes = {}
    for name, value in values.items():
        try:
            axes[Axis(name.replace("_", "-"))] = value
        except ValueError:
            raise BadInput(f"{setting}: {unknown('axis', name, map(str, Axis))}") from None
    return axes
