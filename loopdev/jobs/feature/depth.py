"""How much of the pipeline a change pays for. A small, clear one starts short, and deepens if it gets stuck."""

import logging
import re
from dataclasses import replace

from loopdev.jobs.feature.context import Run
from loopdev.jobs.feature.request import Start
from loopdev.ledger.documents import DEPTH, Depth
from loopdev.wording import counted

log = logging.getLogger(__name__)

MAX_FILES = 4  # of source, in a small change
MAX_REQUEST = 2500  # characters

_SECURITY = re.compile(
    r"(?i)\b(?:secur(?:e|ity)|vulnerab|passw|credential|authenticat|authori[sz]|encrypt|csrf|xss|ssrf|CVE-\d)"
    r"|(?:sql|command|code|shell) injection|path traversal"
)
_VERDICTS = {"wide": "a wide change", "unclear": "an unclear request", "security": "it bears on security"}


def choose(run: Run, start: Start, files: int, size: str = "small") -> Run:
    """`files` is how many files of source the change is about, and `size` what Locate made of it."""
    depth = run.ledger.step(f"{DEPTH}1", lambda: _chosen(run, start, files, size), Depth)
    log.info("  depth   %s", depth)
    return replace(run, is_short=depth.name == "short")


def deepen(run: Run, why: str) -> Run:
    """Nothing that was paid for is asked again."""
    if not run.is_short or run.settings.depth == "short":
        return run
    log.info("  depth   %s", run.ledger.step(f"{DEPTH}2", lambda: Depth(name="full", why=why), Depth))
    return replace(run, is_short=False, is_deepened=True)


def _chosen(run: Run, start: Start, files: int, size: str) -> Depth:
    if run.settings.depth != "auto":
        return Depth(name=run.settings.depth, why="as you asked")
    reasons = {
        "the effort is maximum": run.settings.effort == "maximum",
        _VERDICTS["security"]: _SECURITY.search(run.feature),
        **{verdict: True for name, verdict in _VERDICTS.items() if name == size},
        f"it is about {counted(files, 'file')} of source": files > MAX_FILES,
        "a long request": len(run.feature) + sum(len(each.text) for each in start.documents) > MAX_REQUEST,
    }
    why = next((reason for reason, holds in reasons.items() if holds), None)
    return Depth(name="full", why=why) if why else Depth(name="short", why="a small, clear change")
