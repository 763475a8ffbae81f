"""Optional packages that the project's environment lacks. Work that needs one could never be shown to be right."""

import re
from collections.abc import Iterable, Iterator, Sequence

from loopdev.editing.repomap import section
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run

MAX_NAMED = 10


def context(run: Run, files: Sequence[str]) -> Iterator[str]:
    if modules := _modules(run, files)[:MAX_NAMED]:
        yield section(
            "Packages that are not installed",
            f"{', '.join(modules)}\nNo test can run code that imports one, so a change to it cannot be verified. "
            "Unless the request needs it changed, leave it as it is, and name in `worries` what it still needs.",
        )


def refuse_tests(run: Run, files: Sequence[str], failures: Iterable[str]) -> None:
    """Raises Rejected for new tests that fail for want of one, unless the request names it and may be to do without."""
    named = set(re.findall(r"\w+", run.feature.lower()))
    lacking = [name for name in map(run.project.toolchain.missing_name, failures) if name and name.lower() not in named]
    absent = _modules(run, files) if lacking else ()
    for module in lacking:
        if module in absent:
            raise Rejected(f"they can never pass, since {module} is not installed. Test the code without it")


def _modules(run: Run, files: Sequence[str]) -> tuple[str, ...]:
    """A module among `files` is about to be written."""
    return found.modules if (found := run.gate.missing_modules(files=files)) else ()
