"""Locate: the code that design and plan should see. Files from the tree, and then definitions from those files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated

from loopdev import progress
from loopdev.editing.index import Hit
from loopdev.editing.repomap import RepoMap, section
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run
from loopdev.jobs.feature.stages import located
from loopdev.jobs.feature.stages.located import Located
from loopdev.languages import registry
from loopdev.languages.registry import language_of
from loopdev.ledger.documents import Lower, Record
from loopdev.router.models import Role

MAX_FILES = 8
MAX_DEFINITIONS = 12
MAX_TESTS = 4
# Bytes of source in a project that is shown whole. Above the first, Locate costs less than the top model's reading.
TINY_PROJECT, SMALL_PROJECT = 8000, 24_000
MAX_READ = 45_000  # bytes of whole files, which the cheapest model reads so that the dearest need not


class _Files(Record):
    files: tuple[str, ...]


class _Definitions(Record):
    definitions: tuple[str, ...]
    tests: tuple[str, ...] = ()
    size: Annotated[str, Lower] = "small"


def locate(run: Run, files: Sequence[str], given: Sequence[str]) -> Located:
    """`files` are the user's own choice. `given` are the pieces that define the work, such as the user's tests."""
    repo = run.repo
    if files:
        return located.of_files(repo, given, files)
    if repo.source_bytes() <= (SMALL_PROJECT if run.settings.depth == "full" else TINY_PROJECT):
        return located.everything(repo, given)
    progress.stage("Locate")
    hits = repo.ranked(run.feature, 40)
    chosen = _choose_files(run, given, hits)
    found = _choose_definitions(run, [path for path in chosen if registry.has_outline(path)], given, hits)
    choices = located.Choices(chosen, found.definitions, found.tests, hits)
    return replace(located.around(repo, run.feature, given, choices), size=found.size)


def _choose_files(run: Run, given: Sequence[str], hits: list[Hit]) -> list[str]:
    repo = run.repo
    known = repo.files()

    def existing(reply: _Files) -> list[str]:
        if not (found := [path for path in dict.fromkeys(reply.files) if path in known]):
            raise Rejected("it names no file of the repository. Give whole paths, folder and name")
        return found[:MAX_FILES]

    hints = {hit.path: [each.name for each in hits if each.path == hit.path and each.name][:5] for hit in hits}
    context = repo.listing(20_000), *given
    prompt = run.prompt("locate_files", context, effort="low", hints=[*hints.items()][:10], limit=MAX_FILES)
    return run.models.record("locate/files", Role.LOCATE, prompt, _Files, existing)


def _choose_definitions(run: Run, files: list[str], given: Sequence[str], hits: list[Hit]) -> _Definitions:
    repo = run.repo
    sources = [path for path in files if not registry.is_test_code(path)] or files
    if not sources:
        return _Definitions(definitions=())

    def existing(reply: _Definitions) -> _Definitions:
        found, tests = (list(filter(repo.definition, dict.fromkeys(each))) for each in (reply.definitions, reply.tests))
        if reply.definitions and not found:
            raise Rejected("none of those definitions exists. Write each as path::Name or path::Class.method")
        return reply.model_copy(update={"definitions": found[:MAX_DEFINITIONS], "tests": tests[:MAX_TESTS]})

    room = 0 if run.models.router.is_local(Role.LOCATE, 0) else MAX_READ
    shown = dict(_readings(repo, [*sources, *(path for path in files if path not in sources)], room))
    unread = (hit for hit in hits[:20] if hit.name and "(skeleton)" in shown.get(hit.path, "(skeleton)")[:300])
    found = filter(None, (repo.definition(f"{hit.path}::{hit.name}", folded=True) for hit in unread))
    bodies = islice((each for each in found if len(each) < 4000), 10)
    context = (*(shown.pop(path) for path in sources), *given, *bodies, *shown.values())
    prompt = run.prompt("locate_definitions", context, limit=MAX_DEFINITIONS, most_tests=MAX_TESTS)
    return run.models.record("locate/definitions", Role.LOCATE, prompt, _Definitions, existing)


def _readings(repo: RepoMap, files: Sequence[str], room: int) -> Iterator[tuple[str, str]]:
    """Each file whole while there is room, and else as a skeleton."""
    for path in files:
        language = language_of(path)
        if len(text := language.folded(repo.text(path))) <= room:
            room -= len(text)
            yield path, section(path, text, MAX_READ)
        else:
            yield path, section(f"{path} (skeleton)", language.skeleton(text))
