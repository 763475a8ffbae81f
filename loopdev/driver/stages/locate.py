"""Locate: the code that design and plan should see. Files from the tree, then definitions from skeletons."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from loopdev import progress
from loopdev.driver.context import Run
from loopdev.errors import Rejected
from loopdev.ledger.documents import Record
from loopdev.router.models import Role
from loopdev.workspace import outline, paths
from loopdev.workspace.repomap import RepoMap, section

MAX_FILES = 8
MAX_DEFINITIONS = 12
MAX_USERS = 4  # shown for each definition


class _Files(Record):
    files: tuple[str, ...]


class _Definitions(Record):
    definitions: tuple[str, ...]


def locate(run: Run, files: Sequence[str], tests: Sequence[str]) -> tuple[str, ...]:
    """Pieces of a prompt, most important first. `files` and `tests` are the user's own choices."""
    repo = run.repo
    given = [repo.whole(path, 12_000) for path in tests]
    if files:
        return (*given, *(repo.overview(path, 16_000) for path in files), *repo.rules())
    if repo.is_small():
        modules = sorted(filter(paths.is_python, repo.files()), key=paths.is_test_code)
        prose = [
            repo.overview(path, 3000) for path in filter(paths.is_prose, repo.files()) if not paths.is_protected(path)
        ][:6]
        return (
            *given,
            *(repo.whole(p, 30_000) for p in modules if repo.text(p)),
            repo.listing(4000),
            *repo.rules(),
            *prose,
        )

    progress.stage("Locate")
    chosen = _choose_files(run, given)
    references = _choose_definitions(run, [path for path in chosen if paths.is_python(path)], given)
    definitions = list(filter(None, map(repo.definition, references)))
    # A small class is shown whole, and then its methods need not be shown again.
    definitions = [one for one in definitions if not any(_body(one) in other for other in definitions if other != one)]
    sources = [path for path in chosen if paths.is_python(path) and not paths.is_test_code(path)]
    headers = [section(f"{path}: its imports", outline.imports(repo.text(path)), 2000) for path in sources[:4]]
    documents = [repo.passages(path, run.feature, 3000) for path in chosen if not paths.is_python(path)]
    users = list(_users(repo, references))
    first = (*given, *definitions[:6], *repo.rules(), repo.listing(4000), *definitions[6:], *headers, *users[:1])
    skeletons = [piece for piece in (repo.overview(path, 3000) for path in sources) if len(piece) < 4000]
    return (*first, *documents, *users[1:], *skeletons)


def _body(piece: str) -> str:
    """A definition's source, without the title, the fence and the header of its class."""
    return "\n".join(piece.splitlines()[3:-1]) or piece


def _choose_files(run: Run, given: list[str]) -> list[str]:
    repo = run.repo
    known, hints = repo.files(), repo.by_keywords(run.feature, 8)

    def existing(reply: _Files) -> list[str]:
        if not (found := [path for path in dict.fromkeys(reply.files) if path in known]):
            raise Rejected("it names no file of the repository. Give whole paths, folder and name")
        return found[:MAX_FILES]

    prompt = run.prompt("locate_files", (repo.listing(20_000), *given), hints=hints, limit=MAX_FILES)
    return run.models.record("locate/files", Role.LOCATE, prompt, _Files, existing)


def _choose_definitions(run: Run, files: list[str], given: list[str]) -> list[str]:
    repo = run.repo
    sources = [path for path in files if not paths.is_test_code(path)] or files
    if not sources:
        return []

    def existing(reply: _Definitions) -> list[str]:
        found = [reference for reference in dict.fromkeys(reply.definitions) if repo.definition(reference)]
        if reply.definitions and not found:
            raise Rejected("none of those definitions exists. Write each as path::Name or path::Class.method")
        return found[:MAX_DEFINITIONS]

    skeletons = (section(f"{path} (skeleton)", outline.skeleton(repo.text(path), brief=True)) for path in sources)
    prompt = run.prompt("locate_definitions", (*skeletons, *given), limit=MAX_DEFINITIONS)
    return run.models.record("locate/definitions", Role.LOCATE, prompt, _Definitions, existing)


def _users(repo: RepoMap, references: list[str]) -> Iterator[str]:
    """An index of each definition's callers and tests, then the source of the first few."""
    users = {
        ref: [user for user in repo.users(ref.rpartition("::")[2]) if user not in references] for ref in references
    }
    index = [f"{ref}: {', '.join(some[:8])}{', ...' * (len(some) > 8)}" for ref, some in users.items() if some]
    if index:
        yield section("Where those definitions are mentioned", "\n".join(index), 5000)
    # A name that is mentioned everywhere says little about any one of its users.
    nearest = [[*some[: MAX_USERS - 1], some[-1]] for some in users.values() if 0 < len(some) <= 25]
    shown = filter(None, map(repo.definition, dict.fromkeys(filter(None, chain(*zip_longest(*nearest))))))
    yield from islice((source for source in shown if len(source) < 2500), 6)
