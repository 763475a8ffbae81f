"""Putting statements into a Python file and taking them out, with the comments and blank lines around them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from loopdev.errors import Rejected, WrongForm
from loopdev.languages.python.syntax import outline
from loopdev.languages.python.syntax.outline import (
    Scope,
    bound_name,
    is_main_guard,
    is_stub,
    span,
)
from loopdev.languages.python.syntax.snippet import Snippet, indent_step, is_comment
from loopdev.workspace.source import Source, indent_of


@dataclass
class Splice:
    """Edits are collected against the original line numbers, and made at the end."""

    source: Source
    snippet: Snippet
    edits: list[tuple[int, int, list[str]]] = field(default_factory=list)  # slice of lines, and what replaces it
    gaps: list[tuple[int, int, list[str]]] = field(default_factory=list)  # to follow a file's first imports

    def __post_init__(self) -> None:
        try:
            self.module = outline.parse(self.source.text)
        except SyntaxError as error:
            raise WrongForm(f"the file does not parse ({error.msg}). Use SEARCH/REPLACE blocks") from None
        self.lines = self.source.lines
        self.step = indent_step(self.source.text)

    def result(self) -> Source:
        newline, merged, done = self.source.newline, list[str](), 0
        for start, stop, lines in sorted([*self.edits, *self.gaps], key=lambda edit: edit[:2]):
            if start < done:
                raise Rejected("the reply defines the same name twice. Give each definition once")
            merged += self.lines[done:start]
            if merged and not merged[-1].endswith(("\n", "\r")):
                merged[-1] += newline
            merged += [line.rstrip("\r\n") + newline for line in lines]
            done = stop
        return self.source.with_text("".join(merged + self.lines[done:]))

    def insert_before(self, anchor: ast.stmt, nodes: list[ast.stmt], indent: str) -> None:
        if nodes:
            at = above_comments(self.lines, span(anchor).start)
            self.insert(at, nodes, indent, after=_gap(nodes[-1], anchor, indent))

    def append(self, old: list[ast.stmt], anchor: ast.stmt | None, nodes: list[ast.stmt], indent: str) -> None:
        last = anchor or next((node for node in reversed(old) if not is_main_guard(node)), None)
        if last and (name := bound_name(last)):
            # A property's setter follows its getter, and must not be cut off from it.
            last = next(node for node in reversed(old) if bound_name(node) == name)
        if last is None and old:
            self.insert_before(old[0], nodes, indent)
        elif nodes:
            at = _below_comments(self.lines, last) if last else len(self.lines)
            self.insert(at, nodes, indent, before=_gap(last, nodes[0], indent) if last or self.edits else 0)

    def insert(self, at: int, nodes: list[ast.stmt], indent: str, before: int = 0, after: int = 0) -> None:
        self.edits.append((at, at, ["\n"] * before + self.rendered(nodes, indent) + ["\n"] * after))

    def replace(self, numbers: range, lines: list[str]) -> None:
        self.edits.append((numbers.start - 1, numbers.stop - 1, lines))

    def rendered(self, nodes: list[ast.stmt], indent: str) -> list[str]:
        lines: list[str] = []
        for previous, node in zip([None, *nodes], nodes, strict=False):
            lines += ["\n"] * (_gap(previous, node, indent) if previous else 0)
            lines += self.snippet.moved(node, self.snippet.with_comments(node), indent, self.step)
        return lines

    def shares_a_line(self, node: ast.stmt) -> bool:
        first, last = (self.lines[number - 1].encode(errors="replace") for number in (node.lineno, span(node)[-1]))
        rest = last[node.end_col_offset :].strip()
        return bool(first[: node.col_offset].strip()) or bool(rest.strip(b";") and not rest.startswith(b"#"))


def remove(source: Source, names: Sequence[str]) -> Source:
    """Take definitions out, with the comments above them and the blank lines before those."""
    for name in names:
        while found := [d for d in outline.definitions(source.text) if d.name == name]:
            lines, numbers = source.lines, found[-1].lines
            start, stop = above_comments(lines, numbers.start), numbers.stop - 1
            while start and not lines[start - 1].strip():
                start -= 1
            while not start and stop < len(lines) and not lines[stop].strip():
                stop += 1
            text = "".join(lines[:start] + lines[stop:])
            try:
                outline.parse(text)
            except SyntaxError:  # it was all that its block held
                filler = indent_of(lines[numbers.start - 1]) + "pass" + source.newline
                text = "".join([*lines[:start], filler, *lines[stop:]])
            source = source.with_text(text)
    return source


def header(node: Scope, lines: list[str]) -> range:
    """The lines from `def` or `class` to its colon."""
    stop = max(span(node.body[0]).start, node.lineno + 1)
    if lines[node.body[0].lineno - 1].encode(errors="replace")[: node.body[0].col_offset].strip():
        return range(node.lineno, span(node).stop)  # the body is on the header's line
    while not lines[stop - 2].strip() or is_comment(lines[stop - 2]):
        stop -= 1
    return range(node.lineno, stop)


def above_comments(lines: list[str], number: int) -> int:
    """The index of line `number`, or of the first of the comments directly above it."""
    at = number - 1
    while at and is_comment(lines[at - 1]) and not (at <= 2 and lines[at - 1].startswith(("#!", "# -*-", "# coding"))):
        at -= 1
    return at


def _below_comments(lines: list[str], node: ast.stmt) -> int:
    """The index of the line after `node`, and after the comments that are indented into its body."""
    at = span(node).stop - 1
    for index in range(at, len(lines)):
        if is_comment(lines[index]) and len(indent_of(lines[index])) > node.col_offset:
            at = index + 1
        elif lines[index].strip():
            break
    return at


def _gap(above: ast.stmt | None, below: ast.stmt, indent: str) -> int:
    if above and is_stub(above) and is_stub(below) and above.lineno == above.end_lineno:
        return 0  # as in a .pyi
    if isinstance(above, Scope) or isinstance(below, Scope) or is_main_guard(below):
        return 1 if indent else 2
    return 0 if above and bound_name(above) else 1
