"""One HTML page about a run, with no script and nothing to fetch."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from loopdev import leaks
from loopdev.currency import ZERO, dollars
from loopdev.ledger import views, word_diff
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.summary import Summary
from loopdev.scorer.report import Finding
from loopdev.scorer.rubric import HIGHEST, LOWEST

MAX_PATCH = 2_000_000  # characters
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 460, 200, 56, 22, 26


@dataclass(frozen=True)
class _Line:
    kind: str
    old: int | None
    new: int | None
    text: str
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class _File:
    path: str
    added: int
    removed: int
    lines: Sequence[_Line]


@dataclass(frozen=True)
class _Chart:
    """In pixels. A point is x, y, its number and its label; a rule is y and its label."""

    points: Sequence[tuple[float, float, int, str]]
    ticks: Sequence[tuple[float, str]]
    limit: tuple[float, str]
    failed: Collection[int] = ()


def page(ledger: Ledger, patch: str | None) -> str:
    """`patch` is the best attempt's diff, where the repository still has it."""
    run = Summary.of(ledger)
    findings = run.best.report.findings if run.best else ()
    try:
        files = list(_files(patch or "", findings)) if len(patch or "") <= MAX_PATCH else None
    except UnidiffParseError:
        files = None
    placed = {id(finding) for file in files or () for line in file.lines for finding in line.findings}
    scores = {each.number: each.score.aggregate for each in run.iterations if not each.unscored}
    needed = run.iterations[0].score.min_score if run.iterations else 0
    prose = any(each.report.ratings for each in run.iterations)
    low, high = (LOWEST, HIGHEST) if prose else (min([*scores.values(), needed - 1, 85]) // 10 * 10, 100)
    totals = list(accumulate(float(each.report.cost_usd or ZERO) for each in run.iterations))
    spends = {each.number: total for each, total in zip(run.iterations, totals, strict=True)}
    return views.render(
        "report.html",
        run=run,
        files=None if patch is None else files,
        hunks=word_diff.of_iteration(ledger, run.best.number) if run.best and run.started.job == "write" else (),
        elsewhere=[finding for finding in findings if id(finding) not in placed],
        requests=[(request, ledger.settled.get(key), ledger.cost(key)) for key, request in ledger.reserved.items()],
        score=_with_verdicts(_chart(scores, low, high, needed, "needs", "{:g}".format), run),
        spend=_chart(spends, 0, max([float(run.budget), *totals]) or 1, float(run.budget), "cap", _money),
        box={"width": WIDTH, "height": HEIGHT, "left": LEFT, "floor": HEIGHT - BOTTOM},
    )


def _with_verdicts(chart: _Chart, run: Summary) -> _Chart:
    """An iteration that scored enough and still failed is drawn on the floor, so that none is above one that passed."""
    scores, points = {each.number: each.score for each in run.iterations}, []
    for x, y, number, figure in chart.points:
        score = scores[number]
        sunk = not score.gate_pass and score.aggregate >= score.min_score
        points.append(
            (x, HEIGHT - BOTTOM if sunk else y, number, f"{figure}, {'passed' if score.gate_pass else 'failed'}")
        )
    return replace(chart, points=points, failed=[number for number, score in scores.items() if not score.gate_pass])


def _money(amount: float) -> str:
    return dollars(round(Decimal(amount), 4))


def _chart(
    values: Mapping[int, float], low: float, high: float, limit: float, name: str, label: Callable[[float], str]
) -> _Chart:
    def y(value: float) -> float:
        return round(HEIGHT - BOTTOM - (value - low) / (high - low) * (HEIGHT - BOTTOM - TOP), 1)

    step = (WIDTH - LEFT) / max(len(values), 1)
    placed = enumerate(values.items(), 1)
    points = [(round(LEFT + step * (at - 0.5), 1), y(value), n, label(value)) for at, (n, value) in placed]
    return _Chart(
        points, [(y(tick), label(tick)) for tick in (low, (low + high) / 2, high)], (y(limit), f"{name} {label(limit)}")
    )


def _files(patch: str, findings: Sequence[Finding]) -> Iterator[_File]:
    at: dict[tuple[str, int | None], list[Finding]] = {}
    for finding in findings:
        at.setdefault((finding.path, finding.line), []).append(finding)
    for file in PatchSet(patch):
        lines, path = [], file.path.rstrip("\t")
        for hunk in file:
            lines.append(_Line("hunk", None, None, leaks.redact(f"@@ {hunk.section_header}")))
            for line in (each for each in hunk if each.is_added or each.is_removed or each.is_context):
                kind = "added" if line.is_added else "removed" if line.is_removed else "same"
                text, here = leaks.redact(line.value.rstrip("\r\n")), at.get((path, line.target_line_no), ())
                lines.append(_Line(kind, line.source_line_no, line.target_line_no, text, here))
        yield _File(path, file.added, file.removed, lines)
