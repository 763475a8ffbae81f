"""Which findings a change brought, and which the base already had."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from loopdev import leaks
from loopdev.languages.change import Change, Side
from loopdev.languages.registry import has_outline, language_of
from loopdev.scorer.report import Finding


def introduced(change: Change, before: Iterable[Finding], after: Iterable[Finding]) -> list[Finding]:
    """Each old finding excuses one new one of its kind.

    That is the one on a line with the same text, wherever the line went, or else one in the same definition.
    """
    renamed = {file.before: file.after for file in change.files if file.before and file.after}
    old = [_quoted(change.base, finding) for finding in before]
    # Untouched lines claim their excuse first, so that the copy of an old flaw is the one reported.
    new = sorted((_quoted(change.head, finding) for finding in after), key=lambda f: f.line in change.added(f.path))

    def by_text(side: Side, finding: Finding) -> object:
        return finding.rule, finding.severity, "".join(finding.evidence.split()) or finding.summary

    def by_place(side: Side, finding: Finding) -> object:
        owner = (
            language_of(finding.path).enclosing(side.text(finding.path), finding.line)
            if has_outline(finding.path)
            else None
        )
        path = renamed.get(finding.path, finding.path) if side is change.base else finding.path
        return finding.rule, finding.severity, finding.summary, path, owner.name if owner else ""

    def by_message(side: Side, finding: Finding) -> object:
        return by_text(side, finding), finding.summary

    for key in (by_message, by_text, by_place):
        old, new = (
            _unmatched(old, change.base, new, change.head, key),
            _unmatched(new, change.head, old, change.base, key),
        )
    return sorted(new, key=lambda f: (f.path, f.line, f.rule))


def _unmatched(
    ours: list[Finding], our_side: Side, theirs: list[Finding], their_side: Side, key: Callable[[Side, Finding], object]
) -> list[Finding]:
    if not ours or not theirs:
        return ours
    excuses = Counter(key(their_side, finding) for finding in theirs)
    left = []
    for finding in ours:
        identity = key(our_side, finding)
        excuses[identity] -= 1
        if excuses[identity] < 0:
            left.append(finding)
    return left


def _quoted(side: Side, finding: Finding) -> Finding:
    return replace(finding, evidence=leaks.redact(side.line(finding.path, finding.line)[:2000])[:300])
