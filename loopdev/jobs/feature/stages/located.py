"""What Locate found, as pieces of a prompt, and which of them the design and the plan are each sent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from itertools import chain, islice, zip_longest
from pathlib import PurePosixPath

from loopdev.editing.index import Hit
from loopdev.editing.repomap import RepoMap, section
from loopdev.languages import registry
from loopdev.languages.registry import language_of
from loopdev.ledger.documents import Design
from loopdev.workspace import paths

MAX_BYTES = 20_500  # beyond which nothing is added to the definitions that were located
MAX_USERS = 4  # shown for each definition


class Audience(Flag):
    """Who is sent a piece."""

    SHORT_DESIGN = auto()
    SHORT_PLAN = auto()
    FULL_DESIGN = auto()
    FULL_PLAN = auto()
    PLANS = SHORT_PLAN | FULL_PLAN
    FULL = FULL_DESIGN | FULL_PLAN
    ALL = SHORT_DESIGN | SHORT_PLAN | FULL


@dataclass(frozen=True)
class Piece:
    """A part of a prompt. One that is `about` certain names matters only to a change that has to do with them."""

    text: str
    audience: Audience = Audience.ALL
    about: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Choices:
    files: Sequence[str]
    definitions: Sequence[str]
    tests: Sequence[str]
    hits: Sequence[Hit]


@dataclass(frozen=True)
class Located:
    pieces: tuple[Piece, ...]  # most important first
    sources: tuple[str, ...] = ()  # the files of the definitions that were located
    test_modules: tuple[str, ...] = ()
    has_tests: bool = False  # whether some were located, and so are among the pieces
    size: str = "small"  # as Locate judged it

    def for_design(self, *, short: bool) -> tuple[str, ...]:
        reader = Audience.SHORT_DESIGN if short else Audience.FULL_DESIGN
        return tuple(piece.text for piece in self.pieces if reader in piece.audience)

    def for_plan(self, design: Design | None, *, short: bool) -> tuple[str, ...]:
        """Once there is a design, what it has no word for is not paid for a second time."""
        said = " ".join((design.approach, *(each.text for each in design.criteria))) if design else ""
        words = set(re.findall(r"\w+", said))
        reader = Audience.SHORT_PLAN if short else Audience.FULL_PLAN
        pieces = [piece for piece in self.pieces if reader in piece.audience]
        named = any(piece.about & words for piece in pieces)
        return tuple(piece.text for piece in pieces if not (named and piece.about) or piece.about & words)


def of_files(repo: RepoMap, given: Sequence[str], files: Sequence[str]) -> Located:
    shown = (*given, *(repo.overview(path, 16_000) for path in files))
    return Located((*map(Piece, shown), *_rules(repo)), tuple(filter(registry.has_outline, files)))


def everything(repo: RepoMap, given: Sequence[str]) -> Located:
    pieces = list(map(Piece, given))
    for path in sorted(filter(registry.has_outline, repo.files()), key=registry.is_test_code):
        stem, text = PurePosixPath(path).stem, repo.text(path)
        names = {stem, *(each.name.rpartition(".")[2] for each in language_of(path).definitions(text))}
        if text and registry.is_test_code(path):
            pieces.append(Piece(repo.whole(path, 30_000), ~Audience.SHORT_DESIGN))
        elif text:
            pieces.append(Piece(repo.whole(path, 30_000), about=frozenset(() if stem == "__init__" else names)))
    documents = [path for path in filter(paths.is_prose, repo.files()) if not paths.is_protected(path)]
    pieces += (Piece(repo.listing(4000)), *_rules(repo))
    return Located((*pieces, *(Piece(repo.overview(path, 3000), ~Audience.SHORT_DESIGN) for path in documents[:6])))


def around(repo: RepoMap, feature: str, given: Sequence[str], choices: Choices) -> Located:
    """Every definition and test that was located, and then what else fits."""
    chosen = [_definition(repo, reference) for reference in choices.definitions]
    tests = [Piece(repo.definition(reference) or "", Audience.PLANS) for reference in choices.tests]
    documents = [path for path in choices.files if not registry.has_outline(path)]
    # A change of documents alone has nothing else for its designer.
    readers = Audience.PLANS if chosen else Audience.ALL
    passages = [Piece(repo.passages(path, feature, 1200 if chosen else 4000), readers) for path in documents]
    pieces = _distinct([], (*map(Piece, given), *chosen, *tests, *passages), limit=None)
    pieces = _distinct([*pieces, *_rules(repo)], _surroundings(repo, choices), MAX_BYTES + sum(map(len, given)))
    files = dict.fromkeys(reference.partition("::")[0] for reference in (*choices.definitions, *choices.tests))
    sources = tuple(path for path in files if not registry.is_test_code(path))
    modules = filter(registry.is_test_module, dict.fromkeys((*files, *choices.files)))
    return Located(tuple(pieces), sources, tuple(modules), bool(tests))


def _distinct(pieces: list[Piece], more: Iterable[Piece], limit: int | None) -> list[Piece]:
    """A small class is shown whole, and then its methods need not be shown apart."""
    for piece in more:
        others = [
            other for other in pieces if _body(other.text) not in piece.text or other.audience not in piece.audience
        ]
        about = piece.about.union(*(other.about for other in pieces if other not in others))
        fits = limit is None or sum(len(each.text.encode()) + 2 for each in (*others, piece)) <= limit
        if fits and not any(_body(piece.text) in other.text for other in pieces):
            pieces = [*others, replace(piece, about=about)]
    return pieces


def _rules(repo: RepoMap) -> Iterator[Piece]:
    """What is written for agents binds the design. Of a guide for contributors, the plan needs what to update."""
    for path in repo.rule_files():
        if PurePosixPath(path).name.lower() in ("agents.md", "claude.md"):
            yield Piece(section(f"Project rules: {path}", repo.text(path), 4000))
        else:
            yield Piece(
                repo.passages(path, "changelog Changelog CHANGES news docstring documentation", 900), Audience.PLANS
            )


def _definition(repo: RepoMap, reference: str, audience: Audience = Audience.ALL) -> Piece:
    """With a long docstring cut short, unless all of it is short."""
    text = repo.definition(reference) or ""
    return Piece(
        text if len(text) <= 1500 else repo.definition(reference, folded=True) or "", audience, _names(reference)
    )


def _surroundings(repo: RepoMap, choices: Choices) -> Iterator[Piece]:
    references, more = choices.definitions, Audience.FULL
    sources = [path for path in choices.files if registry.has_outline(path) and not registry.is_test_code(path)]
    # A table or a pattern is a part of the logic that reads it.
    for value, user in repo.used_by(references, "value", 1500):
        yield Piece(repo.definition(value) or "", about=_names(value, user))
    for path in sources[:3]:
        if names := _names(*(each for each in references if each.startswith(f"{path}::"))):
            yield Piece(
                section(f"{path}: its imports", language_of(path).imports(repo.text(path)), 1200),
                ~Audience.SHORT_DESIGN,
                names,
            )
    yield from _users(repo, references, Audience.FULL_PLAN if choices.tests else Audience.PLANS)
    yield from (Piece(text, Audience.PLANS) for text in repo.helpers_of(choices.tests))
    yield Piece(repo.listing(1500), ~Audience.SHORT_DESIGN)
    for hit in [hit for hit in choices.hits if hit.name and hit.path in sources][:3]:
        yield _definition(repo, f"{hit.path}::{hit.name}", more if references else Audience.ALL)
    for path in sources:
        yield Piece(repo.overview(path, 2000), more, frozenset([PurePosixPath(path).stem]) - {"__init__"})


def _names(*references: str) -> frozenset[str]:
    """As words, so without the signs of JavaScript's `#name` and `$name`."""
    parts = ([name.strip("#$") for name in reference.rpartition("::")[2].split(".")] for reference in references)
    return frozenset(next((name for name in reversed(each) if not name.startswith("__")), each[-1]) for each in parts)


def _body(piece: str) -> str:
    """A definition's source, without the title, the fence and the header of its class."""
    return "\n".join(piece.splitlines()[3:-1]) or piece


def _may_use(user: str, reference: str) -> bool:
    """Another class's mention of a private method is of its own."""
    owner, _, name = reference.rpartition(".")
    return not ("::" in owner and re.match(r"_(?!_)", name)) or user.startswith(f"{owner}.")


def _users(repo: RepoMap, references: Sequence[str], testers: Audience) -> Iterator[Piece]:
    """An index of each definition's callers and tests, then the source of the first few. `testers` get the tests."""
    users = {ref: [u for u in repo.users(ref.rpartition("::")[2]) if _may_use(u, ref)] for ref in references[:8]}
    users = {ref: [user for user in some if user not in references] for ref, some in users.items()}
    index = [f"{ref}: {', '.join(some[:6])}{', ...' if len(some) > 6 else ''}" for ref, some in users.items() if some]
    if index:
        yield Piece(section("Where those definitions are mentioned", "\n".join(index), 1500), ~Audience.SHORT_DESIGN)
    # A name that is mentioned everywhere says little about any one of its users.
    nearest = [
        [(user, ref) for user in (*some[: MAX_USERS - 1], some[-1])]
        for ref, some in users.items()
        if 0 < len(some) <= 25
    ]
    pairs = dict(filter(None, chain(*zip_longest(*nearest))))
    # The plan must see the tests of what changes, since it rules on them.
    shown = (
        Piece(repo.definition(user, folded=True) or "", testers, _names(ref))
        if registry.is_test_code(user.partition("::")[0])
        else Piece(repo.definition(user, folded=True) or "", Audience.FULL, _names(user))
        for user, ref in pairs.items()
    )
    yield from islice((piece for piece in shown if 0 < len(piece.text) < 2500), 6)
