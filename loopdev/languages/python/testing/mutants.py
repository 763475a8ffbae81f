"""Small faults for the changed lines, to learn whether the tests would notice them."""

import ast
from collections.abc import Collection, Iterator

from loopdev.languages.interface import Mutant
from loopdev.languages.python.syntax import outline

_SWAPS: tuple[tuple[type, type], ...] = (
    *((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)),
    *((ast.Add, ast.Sub), (ast.Mult, ast.FloorDiv), (ast.And, ast.Or)),
)
_OPPOSITE = {**dict(_SWAPS), **{second: first for first, second in _SWAPS}, ast.Div: ast.Mult}


def of(path: str, text: str, lines: Collection[int]) -> list[Mutant]:
    return [
        Mutant(path, (node.lineno, node.col_offset, node.end_col_offset or 0), ast.unparse(node), ast.unparse(faulty))
        for node in _expressions(outline.parse_or_empty(text))
        if node.lineno in lines and node.end_lineno == node.lineno and (faulty := _fault(node))
    ]


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    """All but annotations, patterns and the inside of f-strings, where a change is no fault or no valid code."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "pattern"):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and not isinstance(child, ast.JoinedStr):
                yield from [child] if isinstance(child, ast.expr) else []
                yield from _expressions(child)


def _fault(node: ast.expr) -> ast.AST | None:
    match node:
        case ast.Compare(ops=[first, *rest]) if type(first) in _OPPOSITE:
            return ast.Compare(node.left, [_OPPOSITE[type(first)](), *rest], node.comparators)
        case ast.BinOp(op=op) if type(op) in _OPPOSITE:
            return ast.BinOp(node.left, _OPPOSITE[type(op)](), node.right)
        case ast.BoolOp():
            return ast.BoolOp(_OPPOSITE[type(node.op)](), node.values)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Constant(value=int(value)):
            return ast.Constant(not value if isinstance(value, bool) else value + 1)
    return None
