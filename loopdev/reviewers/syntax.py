"""Files of data or settings that parsed on the base, and no longer do."""

from loopdev.editing import formats
from loopdev.languages.change import Change, Found, NotApplicable
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.source import MAX_BYTES


def check(change: Change) -> Found:
    pairs = [(file.before, file.after) for file in change.files if file.before and file.after]
    edited = [
        (before, after)
        for before, after in pairs
        if formats.has_parser(before)
        and all(
            side.has(path) and (side.root / path).stat().st_size <= MAX_BYTES
            for side, path in ((change.base, before), (change.head, after))
        )
    ]
    if not edited:
        raise NotApplicable("no file of data or settings was edited")
    problems = {
        after: formats.problem(after, change.head.text(after))
        for before, after in edited
        if not formats.problem(before, change.base.text(before))
    }
    return Found(
        [
            Finding("syntax", Axis.CORRECTNESS, Severity.HIGH, f"it is {why}", path)
            for path, why in problems.items()
            if why
        ]
    )
