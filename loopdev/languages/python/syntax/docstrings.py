"""Long docstrings are folded out of the code that a coder sees, and put back whatever it answers."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from loopdev.errors import Rejected
from loopdev.languages.python.syntax import outline
from loopdev.workspace.source import Source, indent_of, split_lines

LONG = 600  # characters
MARK = "[the rest of this docstring is not shown]"
_UNFINISHED = re.compile(r"TODO|FIXME|(?i:\b(?:not (?:yet )?|un|to be )implemented|\bstub\b|\bplaceholder\b)")


@lru_cache(maxsize=16)
def folded(text: str, but: str = "") -> str:
    """`but` names a function that is yet to be written, whose docstring is all there is to go by."""
    lines = split_lines(text)
    for (name, _), node, doc in reversed(list(_long(text))):
        if not (name and name == but):
            summary = re.sub(r'["\\]', "", (ast.get_docstring(node) or "").partition("\n")[0])[:100]
            last = lines[outline.span(doc)[-1] - 1]
            line = f'{indent_of(lines[doc.lineno - 1])}"""{summary} {MARK}"""{last[len(last.rstrip()) :]}'
            lines[doc.lineno - 1 : doc.end_lineno] = [line]
    return "".join(lines)


def restored(before: Source, after: Source) -> Source:
    """`after` is an edit of the folded `before`."""
    edited = _put_back({key: doc for key, _, doc in _long(before.text)}, before, after)
    check_no_new_mark(before.text, edited.text)
    return edited


def kept(before: Source, after: Source, name: str) -> Source:
    """`after`, with the docstring that `name` had, unless that only said that it was yet to be written."""
    found = ((key, outline.docstring(node)) for key, node in _scopes(before.text) if key[0] == name)
    own = {key: doc for key, doc in found if doc and _alone(doc, before.lines)}
    return _put_back({key: doc for key, doc in own.items() if not _UNFINISHED.search(ast.unparse(doc))}, before, after)


def _put_back(docstrings: dict[tuple[str, int], ast.Expr], before: Source, after: Source) -> Source:
    old, lines = before.lines, after.lines
    originals = {key: old[doc.lineno - 1 : doc.end_lineno] for key, doc in docstrings.items()}
    for key, node in reversed(list(_scopes(after.text))):
        first = outline.docstring(node) or node.body[0]
        if (original := originals.get(key)) is None:
            continue
        if not _alone(first, lines):
            raise Rejected(f"{key[0]} has a docstring, so its body must start on a line of its own")
        start = outline.span(first).start - 1
        stop = first.end_lineno if outline.docstring(node) else start
        lines[start:stop] = [indent_of(lines[start]) + original[0].lstrip(" \t"), *original[1:]]
    return after.with_text("".join(lines))


def check_no_new_mark(before: str, after: str) -> None:
    if after.count(MARK) > before.count(MARK):
        raise Rejected(f"`{MARK}` stands for the docstring of other code. Write one of your own, or none")


def long_one(text: str, name: str) -> range | None:
    """The lines of the long docstring of `name`, if it has one."""
    found = [definition.node for definition in outline.find(text, name)]
    return next((outline.span(doc) for _, node, doc in _long(text) if node in found), None)


def _long(text: str) -> Iterator[tuple[tuple[str, int], outline.Scope | ast.Module, ast.Expr]]:
    lines = split_lines(text)
    for key, node in _scopes(text):
        if (doc := outline.docstring(node)) and len(ast.get_docstring(node) or "") > LONG and _alone(doc, lines):
            yield key, node, doc


def _scopes(text: str) -> Iterator[tuple[tuple[str, int], outline.Scope | ast.Module]]:
    """Each with a key that an edit leaves as it is. Overloads come and go, and so are not counted."""
    if (module := outline.parse_or_empty(text)).body:
        yield ("", 0), module
    seen = Counter[str]()
    for definition in outline.definitions(text):
        if isinstance(node := definition.node, outline.Scope) and not outline.is_overload(node):
            seen[definition.name] += 1
            yield (definition.name, seen[definition.name]), node


def _alone(node: ast.stmt, lines: list[str]) -> bool:
    first, last = (lines[number - 1].encode(errors="replace") for number in (node.lineno, outline.span(node)[-1]))
    after = last[node.end_col_offset :].strip() if isinstance(node, ast.Expr) else b""
    return not first[: node.col_offset].strip() and not after.startswith(b";")
