"""Changed lines that no test runs."""

from collections import defaultdict
from collections.abc import Sequence

from loopdev.languages.change import Change
from loopdev.languages.registry import language_of
from loopdev.languages.test_runs import Place
from loopdev.scorer.report import Axis, Finding, Severity

MAX_FINDINGS = 8  # so that code which only another system can run does not sink the aggregate by itself


def findings(change: Change, places: Sequence[Place], unreached: Sequence[Place]) -> list[Finding]:
    """One for each definition: MEDIUM where none of its changed lines ran, LOW where some did."""
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for path, line in places:
        owner = language_of(path).enclosing(change.head.text(path), line)
        groups[path, owner.name if owner else path].append(line)
    found, never = [], set(unreached)
    for (path, name), lines in groups.items():
        if missed := [line for line in lines if (path, line) in never]:
            severity = Severity.MEDIUM if missed == lines else Severity.LOW
            share = (
                f"{len(missed)} of the {len(lines)} changed statements" if len(lines) > 1 else "the changed statement"
            )
            summary = f"no test runs {share} in {name}"
            evidence = change.head.line(path, missed[0])
            found.append(Finding("tests", Axis.TESTS, severity, summary, path, missed[0], "unreached", evidence))
    return sorted(found, key=lambda finding: -finding.severity.penalty)[:MAX_FINDINGS]
