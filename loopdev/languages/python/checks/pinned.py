"""The very version of ruff or black that a project's CI pins. Another one has other rules, and another style."""

import re
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

from loopdev import progress
from loopdev.workspace import process
from loopdev.workspace.cache import cache_path

TIMEOUT = 120  # seconds

# Only these need no plugins. Older ones lack options that loopdev gives, or do not start with today's libraries.
_VERSIONS = {"ruff": r"(?!0\.0\.)\d+\.\d+\.\d+", "black": r"(?!22\.1\.)(?:2[2-9]|[3-9]\d)\.\d+\.\d+"}
_ONE_AT_A_TIME = Lock()
_RUN_BLACK = "import sys; sys.path.insert(0, sys.argv.pop(1)); import black; black.patched_main()"


def folder(program: str, version: str) -> Path | None:
    """Where it is installed. It is fetched from the user's own index the first time. None if it cannot be had."""
    if program not in _VERSIONS or not re.fullmatch(_VERSIONS[program], version):
        return None
    with _ONE_AT_A_TIME:  # the checks of lint and of format run side by side, and want the same ruff
        return _installed(program, version, cache_path("tools", f"{program} {version} {sys.version}"))


def command(program: str, installed: Path) -> list[str]:
    if program == "ruff":
        return [str(installed / "bin/ruff")]
    return [sys.executable, "-I", "-c", _RUN_BLACK, str(installed)]


@cache
def _installed(program: str, version: str, place: Path) -> Path | None:
    """Wheels only, since pip would run a source package."""
    if not place.is_dir():
        progress.stage(f"Fetching {program} {version}, which the project pins")
        with suppress(OSError):  # a cache that cannot be written, or another process that was quicker
            place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
                options = ["--only-binary=:all:", "--retries=0", "--timeout=10", "--no-input", "--target=new"]
                pip = [sys.executable, "-I", "-m", "pip", "install", *options, f"{program}=={version}"]
                if process.run(pip, Path(scratch), timeout=TIMEOUT).code == 0:
                    Path(scratch, "new").rename(place)
    return place if place.is_dir() else None
