"""The user's own secrets, in their environment and their .env files. No pattern is needed to know these."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from loopdev import leaks
from loopdev.errors import BadInput, Rejected
from loopdev.workspace import files, paths
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source

MAX_FILES = 50
MAX_BYTES = 100_000


def guard(repository: Git) -> None:
    """From now on they are redacted wherever they turn up."""
    leaks.guard(os.environ.items())
    leaks.guard(_in_files(repository))


def given(file: Path, repository: Git, base: str) -> tuple[dict[str, str], list[str]]:
    """The variables of --env, which are redacted from now on, and the names of those that cannot be.

    Hiding a short word, a number or what the repository says anyway would garble its code in every prompt.
    """
    bindings = list(parse_stream(io.StringIO(text := files.words_in(file, MAX_BYTES))))
    if wrong := next((each.original for each in bindings if each.error or (each.key and each.value is None)), None):
        line = wrong.line + re.split(r"\S", wrong.string)[0].count("\n")
        raise BadInput(f"--env: line {line} of {file} is not NAME=value.")
    values = {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}
    leaks.guard(values.items())
    shown = []
    for name, value in values.items():
        plain = len(value) < 4 if leaks.is_secret_name(name) else re.fullmatch(r"(?i).{0,7}|[a-z]{0,12}|[\d.]+", value)
        search = ("--no-literal-pathspecs", "grep", "-qF", "-f", "-", base, "--", ":!*.env", ":!*.env.*")
        if plain or ("\n" not in value and repository.succeeds(*search, stdin=value.encode())):
            shown += [name] * (bool(value) and leaks.without_known(value) == value)
        else:
            for part in {value, *(line for line in value.splitlines() if len(line) >= 16)}:
                leaks.hide(part)
    return values, shown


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
