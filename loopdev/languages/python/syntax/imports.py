"""Merging a reply's imports into those of a file."""

import ast
import re
from collections.abc import Collection, Iterator
from itertools import takewhile

from loopdev.languages.python.syntax import outline
from loopdev.languages.python.syntax.outline import Scope, is_text, span
from loopdev.languages.python.syntax.splice import Splice, above_comments
from loopdev.workspace.source import indent_of

Import = ast.Import | ast.ImportFrom


def add(splice: Splice, node: Import, old: list[ast.stmt], users: Collection[ast.stmt]) -> ast.stmt | None:
    """What `old` lacks of it goes above its `users` and any other use. Returns the file's copy, if it has one."""
    present = {entry for other in old for entry in _imported(other)}
    missing = [alias for alias, entry in zip(node.names, _imported(node), strict=True) if entry not in present]
    if not missing:
        same = [other for other in old if ast.dump(other) == ast.dump(node)]
        return same[0] if len(same) == 1 else None
    names = {alias.asname or alias.name.partition(".")[0] for alias in missing}
    if isinstance(node, ast.ImportFrom) and node.module == "__future__":
        above = list(filter(is_text, old[:1]))
    else:
        above = list(takewhile(lambda each: each not in users and names.isdisjoint(outline.names_in(each)), old))
    at, comment = end_of(splice, above, plain=True), re.search(r"\s+#.*", splice.snippet.lines[node.lineno - 1])
    if old and old[0].col_offset:  # inside its class or block
        at = max(at, span(old[0]).start - 1)
    lines = [_written(node, missing, splice, old) + (comment[0] if comment else "")]
    if not any(map(outline.is_import, old)) and not any(edit[0] == at for edit in splice.edits):
        if at:
            lines.insert(0, "\n")
        if "".join(splice.lines[at : at + 1]).strip():
            splice.gaps.append((at, at, ["\n", "\n"]))
    splice.edits.append((at, at, lines))
    return None


def drop_shadowed(splice: Splice, old: list[ast.stmt], new: list[ast.stmt]) -> None:
    """A name that the reply imports from elsewhere is no longer imported from its old place."""
    had, given = ({entry for node in body for entry in _imported(node)} for body in (old, new))
    moved = {alias or name for _, name, alias in given - had} - {"*"}
    for node in (each for each in old if isinstance(each, Import) and not splice.shares_a_line(each)):
        pairs = zip(node.names, _imported(node), strict=True)
        kept = [alias for alias, entry in pairs if entry in given or (alias.asname or alias.name) not in moved]
        if len(kept) < len(node.names):
            splice.replace(span(node), [_written(node, kept, splice, old)] if kept else [])


def end_of(splice: Splice, old: list[ast.stmt], *, plain: bool = False) -> int:
    """The line after the leading docstring and imports. `plain` stops before a block of imports."""
    at = None
    for node in takewhile(lambda each: not isinstance(each, Scope), old):
        if (outline.is_import(node) and not (plain and isinstance(node, ast.If))) or (node is old[0] and is_text(node)):
            at = span(node).stop - 1
    if at is None:
        at = next((n for n, line in enumerate(splice.lines) if not line.startswith("#")), len(splice.lines))
        first = (old or splice.module.body)[:1]
        at = min(at, above_comments(splice.lines, span(first[0]).start) or at) if first else at
    return at


def _written(node: Import, names: list[ast.alias], splice: Splice, beside: list[ast.stmt]) -> str:
    indent = indent_of(splice.lines[span(beside[0]).start - 1]) if beside else ""
    return indent + ast.unparse(type(node)(**{**vars(node), "names": names}))


def _imported(node: ast.stmt) -> Iterator[tuple[object, str, str | None]]:
    if isinstance(node, Import):
        origin = (node.module, node.level) if isinstance(node, ast.ImportFrom) else None
        yield from ((origin, alias.name, alias.asname) for alias in node.names)
