"""The user's own secrets, in their environment and their .env files. No pattern is needed to know these."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from dotenv import dotenv_values

from loopdev import leaks
from loopdev.errors import Rejected
from loopdev.workspace import paths
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source

MAX_FILES = 50


def guard(repository: Git) -> None:
    """From now on they are redacted wherever they turn up."""
    leaks.guard(os.environ.items())
    leaks.guard(_in_files(repository))


def without_env(diff: str) -> str:
    """A diff that says only that each .env file changed."""
    files = (part.partition("\n") for part in re.split(r"(?m)^(?=diff --git )", diff))
    return "".join(
        head + end + ("(not shown)\n" if paths.is_env(head.rstrip('"')) else body) for head, end, body in files
    )


def _in_files(repository: Git) -> Iterator[tuple[str, str]]:
    listings = (("--cached", "--others"), ("--others", "--ignored", "--directory"))
    listed = (path for flags in listings for path in repository.fields("ls-files", *flags, "--exclude-standard", "-z"))
    real = (
        path for path in listed if paths.is_env(path) and not path.endswith(("example", "sample", "template", "dist"))
    )
    for path in sorted(real, key=len)[:MAX_FILES]:
        with suppress(OSError, Rejected):
            text = Source.read(repository.root / path).text.replace("\0", "")
            lines = "\n".join(line for line in text.splitlines() if "=" in line)
            values = dotenv_values(stream=io.StringIO(lines), interpolate=False)
            yield from ((name, value) for name, value in values.items() if value)
