"""Small faults for the changed lines, to learn whether the tests would notice them."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass

from loopdev.languages.change import Change
from loopdev.languages.python.syntax import outline
from loopdev.workspace import paths
from loopdev.workspace.source import Source

MAX_MUTANTS = 20

_SWAPS: tuple[tuple[type[ast.AST], type[ast.AST]], ...] = (
    *((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)),
    *((ast.Add, ast.Sub), (ast.Mult, ast.FloorDiv), (ast.And, ast.Or)),
)
_OPPOSITE = {**dict(_SWAPS), **{second: first for first, second in _SWAPS}, ast.Div: ast.Mult}


@dataclass(frozen=True)
class Mutant:
    path: str
    span: tuple[int, int, int]  # line, and the columns in its UTF-8
    before: str
    after: str

    @property
    def line(self) -> int:
        return self.span[0]

    @property
    def change(self) -> str:
        return f"`{self.before}` becoming `{self.after}`"

    def applied(self, source: Source) -> bytes:
        lines, (number, start, stop) = source.lines, self.span
        line = lines[number - 1].encode()
        lines[number - 1] = f"{line[:start].decode()}({self.after}){line[stop:].decode()}"
        return source.with_text("".join(lines)).to_bytes()

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.change}"


def of(change: Change) -> list[Mutant]:
    """At most MAX_MUTANTS, spread evenly over the change."""
    every = [
        Mutant(path, (node.lineno, node.col_offset, node.end_col_offset or 0), ast.unparse(node), ast.unparse(faulty))
        for path, file in change.python
        if not paths.is_test_code(path)
        for node in _expressions(outline.parse_or_empty(change.head.text(path)))
        if node.lineno in file.added and node.end_lineno == node.lineno and (faulty := _fault(node))
    ]
    return every if len(every) <= MAX_MUTANTS else [every[n * len(every) // MAX_MUTANTS] for n in range(MAX_MUTANTS)]


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    """All but annotations, patterns and the inside of f-strings, where a change is no fault or no valid code."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if (
                isinstance(child, ast.AST)
                and field not in ("annotation", "returns", "pattern")
                and not isinstance(child, ast.JoinedStr)
            ):
                yield from [child] if isinstance(child, ast.expr) else []
                yield from _expressions(child)


def _fault(node: ast.expr) -> ast.AST | None:
    faulty = copy.copy(node)
    match node:
        case ast.Compare(ops=[first, *rest]) if type(first) in _OPPOSITE:
            vars(faulty)["ops"] = [_OPPOSITE[type(first)](), *rest]
        case ast.BinOp(op=op) | ast.BoolOp(op=op) if type(op) in _OPPOSITE:
            vars(faulty)["op"] = _OPPOSITE[type(op)]()
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Constant(value=int(value)):
            return ast.Constant(not value if isinstance(value, bool) else value + 1)
        case _:
            return None
    return faulty
