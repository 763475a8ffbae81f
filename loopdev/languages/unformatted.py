"""Where a file differs from what its formatter makes of it."""

import re

from loopdev.languages.change import TOOL_TIMEOUT, ToolError
from loopdev.workspace import git, process
from loopdev.workspace.scratch import scratch_folder

_DIFF = (
    "diff",
    "--no-index",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--text",
    "-U0",
    "--inter-hunk-context=0",
)
_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? ")


def places(code: bytes, wanted: bytes) -> list[range]:
    """The line numbers of each. git finds them, since difflib can take hours over a generated file."""
    if code == wanted:
        return []
    with scratch_folder() as folder:
        (folder / "a").write_bytes(code)
        (folder / "b").write_bytes(wanted)
        command = ["git", "-c", "core.autocrlf=false", *_DIFF, "--diff-algorithm=myers", "a", "b"]
        done = process.run(command, folder, timeout=TOOL_TIMEOUT, env=git.environment(), brief=True)
    if done.code != 1:
        raise ToolError(f"git diff: {done.tail}")
    hunks = ((int(start), int(count or 1)) for start, count in _HUNK.findall(done.stdout))
    return [range(start, start + count) if count else range(start + 1, start + 2) for start, count in hunks]


def lines(code: bytes, wanted: bytes) -> set[int]:
    return {number for place in places(code, wanted) for number in place}
