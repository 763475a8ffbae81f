"""Old tests that may go or change without a person's word: merged into another, or about what is renamed or removed."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages import registry
from loopdev.languages.change import Change, Side
from loopdev.languages.interface import Definition
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, name_of
from loopdev.languages.test_runs import Case
from loopdev.reviewers.tests import identity
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree

_TERM = re.compile(r"\w+|[=!<>]=+|[<>]")
_PRIVATE = re.compile(r"_\w*[^\W_]")


def merged(change: Change, gone: Collection[str], passing: Collection[str]) -> set[str]:
    """Those whose every name, value and comparison is in one test that the change wrote, or in a table beside it.

    That is no proof, so the control run still tries them on the new code.
    """
    hosts = list(_written_tests(change, passing)) if gone else []
    terms = {name: _terms(body) for name, body in identity.bodies(change.base, gone).items() if body}
    return {name for name, needed in terms.items() if any(needed <= host for host in hosts)}


def of_removed_helpers(change: Change, gone: Collection[str]) -> set[str]:
    """Those that name a private definition that is removed, and nothing else that the project's code defines."""
    removed = _removed(change) if gone else ()
    helpers = [each.name for path, each in removed if _is_helper(change, path, each.name)]
    found = set[str]()
    for name, body in identity.bodies(change.base, gone if helpers else ()).items():
        words = set(re.findall(r"\w+", body))
        own = {part for helper in helpers if _last(helper) in words for part in helper.split(".")}
        if own and not _defines_any(change, words - own):
            found.add(name)
    return found


def renamed_helpers(change: Change, gone: Collection[str]) -> set[str]:
    """Those that other tests called, and still call as often, under a name that is no longer taken for a test's."""
    found = set[str]()
    for name in gone:
        path, old = file_of(name), name_of(name)
        if language_of(path).has_outlines and (new := _new_name(change, path, old)):
            before, after = _mentions(change.base.text(path), old), _mentions(change.head.text(path), new)
            found |= {name} if after >= before > 1 else set()
    return found


def missing_a_helper(change: Change, failures: Mapping[str, Case]) -> set[str]:
    """The tests whose failure names a private helper or constant that the change removed."""
    helpers = {each.name for _, each in _removed_helpers(change)} if failures else set()
    return {name for name, case in failures.items() if helpers & set(re.findall(r"\w+", case.detail))}


def renamed(change: Change) -> dict[str, str]:
    """The new name of each function or class that is gone, where its file has gained the same code under that name."""
    gone = ((path, each.name) for path, each in _removed(change) if each.kind != "value")
    return {_last(old): _last(new) for path, old in gone if (new := _new_name(change, path, old))}


def with_helpers_back(change: Change, worktree: Worktree) -> Change:
    removed, files = _removed_helpers(change), dict[str, bytes | None]()
    for path in {path for path, _ in removed}:
        before = change.base.text(path)
        names = dict.fromkeys(each.name for where, each in removed if where == path)
        parts = [change.head.text(path), *(language_of(path).show(before, name) for name in names)]
        files[path] = replace(Source.read(change.head.root / path), raw=b"", text="\n\n".join(parts) + "\n").to_bytes()
    worktree.switch(change.head.tree)
    return replace(change, head=Side(worktree.write(files), change.head.root))


def _new_name(change: Change, path: str, old: str) -> str:
    language, before, after = language_of(path), change.base.text(path), change.head.text(path)
    word, text = rf"\b{re.escape(_last(old))}\b", language.show(before, old)
    added = {each.name for each in language.definitions(after)} - {each.name for each in language.definitions(before)}
    same = [name for name in added if text and language.show(after, name) == re.sub(word, _last(name), text)]
    return same[0] if len(same) == 1 else ""


def _mentions(text: str, name: str) -> int:
    """Its definition, and the calls of it."""
    return len(re.findall(rf"\b{re.escape(_last(name))}\(", text))


def _written_tests(change: Change, passing: Collection[str]) -> Iterator[set[str]]:
    files = set(map(file_of, passing))
    for path, file in ((path, file) for path, file in change.present if path in files):
        text, before = change.head.text(path), identity.tests_in(change.base, file.before or path)
        values = [each for each in language_of(path).definitions(text) if each.kind == "value"]
        unchanged = {test.body for test in before.values()}
        for name, test in identity.tests_in(change.head, path).items():
            if name in passing and test.asserts and test.body not in unchanged:
                own = set(_TERM.findall(test.body))
                tables = (language_of(path).show(text, each.name) for each in values if each.name in own)
                yield own | set(_TERM.findall(" ".join(tables)))


def _terms(body: str) -> set[str]:
    """Without its own variables, which another test may name otherwise."""
    return set(_TERM.findall(body)) - set(re.findall(r"(?m)(?:^\s*|\b(?:const|let|var) )(\w+) =(?!=)", body))


def _removed_helpers(change: Change) -> list[tuple[str, Definition]]:
    """Those at the top of a module."""
    removed = ((path, each) for path, each in _removed(change) if "." not in each.name)
    return [
        (path, each)
        for path, each in removed
        if (each.kind == "value" and _is_hidden(path)) or _is_helper(change, path, each.name)
    ]


def _is_helper(change: Change, path: str, name: str) -> bool:
    """A private module's function is public only through another file, which names it or takes all of the module."""
    if _is_private(name):
        return True
    if "." in name or not _is_hidden(path):
        return False
    words = name, *(f"{part} import *" for part in PurePosixPath(path).with_suffix("").parts)
    return all(
        each == path or registry.is_test_code(each) for each in change.git.files_mentioning(words, change.base.tree)
    )


def _removed(change: Change) -> Iterator[tuple[str, Definition]]:
    """Definitions that no changed file of source even mentions now. One that only moved is not among them."""
    code = [(path, file) for path, file in change.present if _is_source(path)]
    left = {word for path, _ in code for word in re.findall(r"\w+", change.head.text(path))}
    for path in (path for path, file in code if file.before == path):
        definitions = language_of(path).definitions(change.base.text(path))
        yield from ((path, each) for each in definitions if _last(each.name) not in left)


def _defines_any(change: Change, words: set[str]) -> bool:
    files = filter(_is_source, change.git.files_mentioning(words, change.base.tree))
    return any(_last(each.name) in words for f in files for each in language_of(f).definitions(change.base.text(f)))


def _is_source(path: str) -> bool:
    return registry.has_outline(path) and not registry.is_test_code(path)


def _is_private(name: str) -> bool:
    return _PRIVATE.fullmatch(_last(name)) is not None


def _is_hidden(path: str) -> bool:
    return any(map(_PRIVATE.fullmatch, PurePosixPath(path).with_suffix("").parts))


def _last(name: str) -> str:
    return name.rpartition(".")[2]
