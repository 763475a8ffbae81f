"""Locate: the code that design and plan should see. Files from the tree, then definitions from skeletons."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import PurePosixPath

from loopdev import progress
from loopdev.editing.index import Hit
from loopdev.editing.repomap import RepoMap, section
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run
from loopdev.languages import registry
from loopdev.languages.registry import language_of
from loopdev.ledger.documents import Design, Record
from loopdev.router.models import Role
from loopdev.workspace import paths

MAX_BYTES = (
    20_500  # of what is found, which the dearest model reads. The user's tests and the project's rules are extra
)
MAX_FILES = 8
MAX_DEFINITIONS = 12
MAX_USERS = 4  # shown for each definition


class _Files(Record):
    files: tuple[str, ...]


class _Definitions(Record):
    definitions: tuple[str, ...]


@dataclass(frozen=True)
class Piece:
    """A part of a prompt. One that is `about` certain names matters only to a change that has to do with them."""

    text: str
    about: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Located:
    pieces: tuple[Piece, ...]  # most important first

    def context(self, design: Design | None = None) -> tuple[str, ...]:
        """Once there is a design, what it has no word for is not paid for a second time."""
        words = set(
            re.findall(r"\w+", " ".join((design.approach, *(c.text for c in design.criteria))) if design else "")
        )
        named = any(piece.about & words for piece in self.pieces)
        return tuple(piece.text for piece in self.pieces if not (named and piece.about) or piece.about & words)


def locate(run: Run, files: Sequence[str], tests: Sequence[str]) -> Located:
    """`files` and `tests` are the user's own choices."""
    repo = run.repo
    given = [repo.whole(path, 12_000) for path in tests]
    if files:
        return Located(tuple(map(Piece, (*given, *(repo.overview(path, 16_000) for path in files), *repo.rules()))))
    if repo.is_small():
        return Located((*map(Piece, given), *_everything(repo)))
    progress.stage("Locate")
    hits = repo.ranked(run.feature, 40)
    chosen = _choose_files(run, given, hits)
    references = _choose_definitions(run, [path for path in chosen if registry.has_outline(path)], given, hits)
    pieces: list[Piece] = []
    for piece in _pieces(repo, run.feature, chosen, references, hits):
        # A small class is shown whole, and then its methods need not be shown apart.
        others = [other for other in pieces if _body(other.text) not in piece.text]
        about = piece.about.union(*(other.about for other in pieces if other not in others))
        fits = sum(len(each.text.encode()) + 2 for each in (*others, piece)) <= MAX_BYTES
        if fits and not any(_body(piece.text) in other.text for other in pieces):
            pieces = [*others, Piece(piece.text, about)]
    return Located((*map(Piece, given), *pieces[:4], *map(Piece, repo.rules()), *pieces[4:]))


def _everything(repo: RepoMap) -> Iterator[Piece]:
    modules = {
        path: repo.text(path) for path in sorted(filter(registry.has_outline, repo.files()), key=registry.is_test_code)
    }
    for path, text in modules.items():
        names = {PurePosixPath(path).stem, *(d.name.rpartition(".")[2] for d in language_of(path).definitions(text))}
        always = registry.is_test_code(path) or PurePosixPath(path).stem == "__init__"
        if text:
            yield Piece(repo.whole(path, 30_000), frozenset(() if always else names))
    documents = [path for path in filter(paths.is_prose, repo.files()) if not paths.is_protected(path)]
    yield from map(Piece, (repo.listing(4000), *repo.rules(), *(repo.overview(path, 3000) for path in documents[:6])))


def _pieces(repo: RepoMap, feature: str, chosen: list[str], references: list[str], hits: list[Hit]) -> Iterator[Piece]:
    def definition(reference: str, *, folded: bool = True) -> Piece:
        text = repo.definition(reference, folded=folded) or ""
        return Piece(text, _names(reference)) if folded or len(text) <= 3000 else definition(reference)

    sources = [path for path in chosen if registry.has_outline(path) and not registry.is_test_code(path)]
    yield from (definition(reference, folded=rank > 1) for rank, reference in enumerate(references[:6]))
    yield Piece(repo.listing(2500))
    yield from map(definition, references[6:])
    for path in sources[:3]:
        imports = section(f"{path}: its imports", language_of(path).imports(repo.text(path)), 1200)
        yield Piece(imports, _names(*(each for each in references if each.startswith(f"{path}::"))))
    yield from (Piece(repo.passages(path, feature, 1500)) for path in chosen if not registry.has_outline(path))
    yield from map(definition, [f"{hit.path}::{hit.name}" for hit in hits if hit.name and hit.path in sources][:3])
    yield from _users(repo, references)
    for path in sources:
        if len(overview := repo.overview(path, 2000)) < 3000:
            yield Piece(overview, frozenset([PurePosixPath(path).stem]) - {"__init__"})


def _names(*references: str) -> frozenset[str]:
    parts = (reference.rpartition("::")[2].split(".") for reference in references)
    return frozenset(next((name for name in reversed(each) if not name.startswith("__")), each[-1]) for each in parts)


def _body(piece: str) -> str:
    """A definition's source, without the title, the fence and the header of its class."""
    return "\n".join(piece.splitlines()[3:-1]) or piece


def _choose_files(run: Run, given: list[str], hits: list[Hit]) -> list[str]:
    repo = run.repo
    known = repo.files()

    def existing(reply: _Files) -> list[str]:
        if not (found := [path for path in dict.fromkeys(reply.files) if path in known]):
            raise Rejected("it names no file of the repository. Give whole paths, folder and name")
        return found[:MAX_FILES]

    hints = {hit.path: [each.name for each in hits if each.path == hit.path and each.name][:5] for hit in hits}
    prompt = run.prompt("locate_files", (repo.listing(20_000), *given), hints=[*hints.items()][:10], limit=MAX_FILES)
    return run.models.record("locate/files", Role.LOCATE, prompt, _Files, existing)


def _choose_definitions(run: Run, files: list[str], given: list[str], hits: list[Hit]) -> list[str]:
    repo = run.repo
    sources = [path for path in files if not registry.is_test_code(path)] or files
    if not sources:
        return []

    def existing(reply: _Definitions) -> list[str]:
        found = [reference for reference in dict.fromkeys(reply.definitions) if repo.definition(reference)]
        if reply.definitions and not found:
            raise Rejected("none of those definitions exists. Write each as path::Name or path::Class.method")
        return found[:MAX_DEFINITIONS]

    skeletons = (section(f"{path} (skeleton)", language_of(path).skeleton(repo.text(path))) for path in sources)
    # The cheapest model reads these, so that the dearest need not.
    found = filter(None, (repo.definition(f"{hit.path}::{hit.name}", folded=True) for hit in hits[:20] if hit.name))
    bodies = islice((each for each in found if len(each) < 4000), 10)
    prompt = run.prompt("locate_definitions", (*skeletons, *given, *bodies), limit=MAX_DEFINITIONS)
    return run.models.record("locate/definitions", Role.LOCATE, prompt, _Definitions, existing)


def _may_use(user: str, reference: str) -> bool:
    """Another class's mention of a private method is of its own."""
    owner, _, name = reference.rpartition(".")
    return not ("::" in owner and re.match(r"_(?!_)", name)) or user.startswith(f"{owner}.")


def _users(repo: RepoMap, references: list[str]) -> Iterator[Piece]:
    """An index of each definition's callers and tests, then the source of the first few."""
    users = {ref: [u for u in repo.users(ref.rpartition("::")[2]) if _may_use(u, ref)] for ref in references[:8]}
    users = {ref: [user for user in some if user not in references] for ref, some in users.items()}
    index = [f"{ref}: {', '.join(some[:6])}{', ...' if len(some) > 6 else ''}" for ref, some in users.items() if some]
    if index:
        yield Piece(section("Where those definitions are mentioned", "\n".join(index), 2000))
    # A name that is mentioned everywhere says little about any one of its users.
    nearest = [
        [(user, ref) for user in (*some[: MAX_USERS - 1], some[-1])]
        for ref, some in users.items()
        if 0 < len(some) <= 25
    ]
    pairs = dict(filter(None, chain(*zip_longest(*nearest))))
    # The plan must see the tests of what changes, since it rules on them.
    about = {
        user: _names(ref if registry.is_test_code(user.partition("::")[0]) else user) for user, ref in pairs.items()
    }
    shown = (Piece(repo.definition(user, folded=True) or "", names) for user, names in about.items())
    yield from islice((piece for piece in shown if 0 < len(piece.text) < 2500), 6)
