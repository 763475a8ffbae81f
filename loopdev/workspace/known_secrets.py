"""The user's own secrets, in their environment and their .env files. No pattern is needed to know these."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from loopdev import leaks, text_files
from loopdev.errors import BadInput, Rejected
from loopdev.workspace import paths, variables
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.source import Source

MAX_FILES = 50
MAX_BYTES = 100_000


def guard(repository: Git | None = None) -> None:
    """From now on they are redacted wherever they turn up."""
    hide(os.environ.items(), repository, private=False)
    if repository:
        hide(_in_files(repository), repository, private=True)


def hide(pairs: Iterable[tuple[str, str]], repository: Git | None = None, *, private: bool) -> None:
    """The secrets among variables. Hiding what the repository's own code says would garble it in every prompt."""
    found = [(name, each) for name, value in pairs for each in variables.secrets_in(name, value, private=private)]
    doubtful = {each for name, each in found if variables.is_guessable(each) or not _is_credential(name, each)}
    public = _committed(repository, doubtful) if repository else set()
    for _, secret in found:
        if secret not in public:
            leaks.hide(secret)


def given(file: Path, repository: Git, base: str) -> tuple[dict[str, str], list[str]]:
    """The variables of --env, which are redacted from now on, and the names of those that cannot be.

    Hiding a short word, a number or what the repository says anyway would garble its code in every prompt.
    """
    bindings = list(parse_stream(io.StringIO(text := text_files.words_in(file, MAX_BYTES))))
    if wrong := next((each.original for each in bindings if each.error or (each.key and each.value is None)), None):
        line = wrong.line + re.split(r"\S", wrong.string)[0].count("\n")
        raise BadInput(f"--env: line {line} of {file} is not NAME=value.")
    values = {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}
    hide(values.items(), repository, private=True)
    shown, public = [], _committed(repository, values.values(), base)
    for name, value in values.items():
        plain = (
            len(value) < 4 if variables.is_secret_name(name) else re.fullmatch(r"(?i).{0,7}|[a-z]{0,12}|[\d.]+", value)
        )
        if plain or value in public:
            if value and leaks.without_known(value) == value:
                shown.append(name)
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


def _is_credential(name: str, secret: str) -> bool:
    """One that stays hidden even where somebody has committed it."""
    return variables.is_secret_name(name) or bool(leaks.find(secret))


def _committed(repository: Git, values: Iterable[str], revision: str = "HEAD") -> set[str]:
    """Those that stand in the repository, outside its .env files."""
    if not (wanted := "\n".join(value for value in values if value and "\n" not in value)):
        return set()
    search = ("--no-literal-pathspecs", "grep", "-ohwFI", "--no-line-number", "--no-column", "--no-color", "-f", "-")
    try:
        return set(
            repository.text(*search, revision, "--", ":!*.env", ":!*.env.*", stdin=os.fsencode(wanted)).split("\n")
        )
    except GitError:  # none does
        return set()


def _in_files(repository: Git) -> Iterator[tuple[str, str]]:
    listings = (("--cached", "--others"), ("--others", "--ignored", "--directory"))
    listed = {path for flags in listings for path in repository.fields("ls-files", *flags, "--exclude-standard", "-z")}
    listed |= {f"{path}.env" for path in listed if path.endswith("/")}
    real = (path for path in listed if paths.is_env(path) and paths.is_credential(path))
    for path in sorted((each for each in real if os.path.isfile(repository.root / each)), key=len)[:MAX_FILES]:  # noqa: PTH113
        with suppress(OSError, Rejected):
            # PowerShell's >> appends UTF-16 to a UTF-8 file. No decoder reads that, yet its secrets must be hidden.
            text = Source.read(repository.root / path).text.replace("\0", "")
            for binding in parse_stream(io.StringIO(text)):
                if binding.key and binding.value:
                    yield binding.key, binding.value
                elif binding.error:  # another reader of such files may be more lenient
                    yield from re.findall(
                        r"(\w+)[ \t]*=[ \t]*['\"]?(.*?)['\"]?\s*$", binding.original.string, re.MULTILINE
                    )
