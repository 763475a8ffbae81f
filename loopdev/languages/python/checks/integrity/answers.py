"""Answers copied from the tests, as Python spells them."""

import ast
from collections.abc import Iterator, Sequence

from loopdev.languages.change import Change
from loopdev.languages.copied_answers import MAX_TEST_FILES, Pair, Values, copied_pairs, finding, without_old
from loopdev.languages.python.checks.names import Names
from loopdev.languages.python.files import changed_python, changed_sources, is_test_module
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Finding


def copied(change: Change) -> Iterator[Finding]:
    sources = changed_sources(change)
    tests = [change.head.text(path) for path in _test_files(change)] if sources else []
    examples = [example for text in tests for example in _examples(outline.parse_or_empty(text))]
    brief = " ".join((change.request, *(ast.get_docstring(outline.parse_or_empty(text)) or "" for text in tests)))
    for path, file in sources:
        old = change.base.text(file.before)
        for group, is_table in _groups(outline.parse_or_empty(change.head.text(path))):
            new = [p for p in group if p.line in file.added and change.head.line(path, p.line) not in old]
            size = sum(is_table or bool(pair.value) for pair in group)
            taken = copied_pairs(new, size, examples, brief, is_table=is_table)
            if taken and (taken := without_old(taken, _groups(outline.parse_or_empty(old)))):
                yield finding(change, path, taken)


def _test_files(change: Change) -> list[str]:
    """The frozen and the changed ones, and those that name a changed definition."""
    texts = ((change.head.text(path), file) for path, file in changed_sources(change))
    names = {
        d.name.rpartition(".")[2] for text, file in texts for d in outline.definitions(text) if file.added & {*d.lines}
    }
    hits = change.git.files_mentioning((name for name in names if not name.startswith("__")), change.head.tree)
    files = (*change.frozen.files, *(path for path, _ in changed_python(change)), *hits)
    return [path for path in dict.fromkeys(files) if is_test_module(path)][:MAX_TEST_FILES]


def _examples(tree: ast.Module) -> Iterator[Pair]:
    """Inputs with their expected value, from assertions and from rows of cases."""
    for function in (node for node in ast.walk(tree) if isinstance(node, outline.Function)):
        names = Names(ast.Module(function.body, []))
        for node in ast.walk(function):
            match node:
                case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
                    sides = [left, right]
                case ast.Call(func=ast.Attribute(attr="assertEqual" | "assertAlmostEqual"), args=[left, right, *_]):
                    sides = [left, right]
                case _:
                    continue
            first, second = (tuple(v for o in names.origins(side) for v in _constants(o, names)) for side in sides)
            yield from (Pair(first, second, node.lineno), Pair(second, first, node.lineno))
    for node in ast.walk(tree):
        if isinstance(node, ast.List | ast.Tuple):
            yield from _rows(node.elts)


def _groups(tree: ast.Module) -> Iterator[tuple[list[Pair], bool]]:
    """The pairs of each table, and those of each function's branches."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            entries = zip(node.keys, node.values, strict=True)
            yield [Pair(_constants(key), _constants(value), key.lineno) for key, value in entries if key], True
        elif isinstance(node, ast.List | ast.Tuple):
            # Without keys, a list of answers can still be handed out in turn.
            yield list(_rows(node.elts)) or [Pair((), _constants(e), e.lineno) for e in node.elts], True
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "zip" and len(node.args) == 2:
            keys, values = (getattr(column, "elts", []) for column in node.args)
            yield [Pair(_constants(k), _constants(v), k.lineno) for k, v in zip(keys, values, strict=False)], True
        elif isinstance(node, outline.Function):
            yield list(_branches(node)), False


def _branches(function: outline.Function) -> Iterator[Pair]:
    for node in ast.walk(function):
        match node:
            case (
                ast.If(test=test, body=[ast.Return(value=ast.expr() as value) | ast.Assign(value=value), *_])
                | ast.IfExp(test=test, body=value)
            ):
                tests = [
                    n for n in ast.walk(test) if isinstance(n, ast.Compare) and isinstance(n.ops[0], ast.Eq | ast.In)
                ]
                if key := tuple(constant for each in tests for constant in _constants(each)):
                    yield Pair(key, _constants(value), node.lineno)
            case ast.If(test=ast.Compare(ops=[ast.Eq()]) as test) if _constants(test):
                yield Pair(_constants(test), (), node.lineno)
            case ast.match_case(pattern=pattern, body=[ast.Return(value=ast.expr() as value), *_]) if _constants(
                pattern
            ):
                yield Pair(_constants(pattern), _constants(value), pattern.lineno)


def _rows(elements: Sequence[ast.expr]) -> Iterator[Pair]:
    for row in elements:
        cells = row.elts if isinstance(row, ast.Tuple | ast.List) else row.args if isinstance(row, ast.Call) else []
        if len(cells) >= 2:
            yield Pair(tuple(v for cell in cells[:-1] for v in _constants(cell)), _constants(cells[-1]), row.lineno)


def _constants(node: ast.AST, names: Names | None = None) -> Values:
    parts = [o for n in ast.walk(node) for o in (names.origins(n) if names and isinstance(n, ast.Name) else [n])]
    inner = (
        leaf
        for part in parts
        for leaf in (ast.walk(part) if isinstance(part, ast.List | ast.Tuple) and names else [part])
    )
    return tuple(dict.fromkeys(leaf.value for leaf in inner if isinstance(leaf, ast.Constant)))
