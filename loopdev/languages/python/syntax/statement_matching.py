"""Which statement of a file each nameless statement of a reply, such as a call or a loop, is a version of."""

import ast
from difflib import SequenceMatcher

from loopdev.errors import WrongForm
from loopdev.languages.python.syntax import outline

SIMILAR = 0.6


def unnamed(old: list[ast.stmt], new: list[ast.stmt]) -> dict[ast.stmt, ast.stmt]:
    """By the reply's statement. One that is not there is an addition. Raises Rejected where it could be either."""
    free, waiting = ([node for node in body if _is_nameless(node)] for body in (old, new))
    found: dict[ast.stmt, ast.stmt] = {}
    for node in waiting:
        if same := next((other for other in free if ast.dump(other) == ast.dump(node)), None):
            found[node] = same
            free.remove(same)
    for node in (each for each in waiting if each not in found):
        if twin := _changed(node, free, old, new, found):
            found[node] = twin
            free.remove(twin)
    return found


def _changed(
    node: ast.stmt, free: list[ast.stmt], old: list[ast.stmt], new: list[ast.stmt], found: dict[ast.stmt, ast.stmt]
) -> ast.stmt | None:
    keyed = [other for other in free if _key(other, old) == _key(node, new)]
    if len(keyed) == 1:
        return keyed[0]
    what = outline.first_line(node)[:100]
    if keyed:
        raise WrongForm(f"the file has `{what}` {len(keyed)} times. Use SEARCH/REPLACE blocks")
    akin = [
        other for other in free if _kind(other) == _kind(node) and (_is_call(node) or _likeness(other, node) > SIMILAR)
    ]
    if placed := [other for other in akin if _stands_where(other, node, old, new, found)]:
        return max(placed, key=lambda other: _likeness(other, node))
    if akin and not _has_own_subject(node):
        other = outline.first_line(akin[0])[:100]
        raise WrongForm(
            f"`{what}` may replace `{other}`, or be added to it. Repeat both to add it, or use SEARCH/REPLACE"
        )
    return None


def _stands_where(
    other: ast.stmt, node: ast.stmt, old: list[ast.stmt], new: list[ast.stmt], found: dict[ast.stmt, ast.stmt]
) -> bool:
    """Whether the reply repeats what the file has on both sides of `other`, and has `node` between those."""

    def version(statement: ast.stmt) -> int | None:
        name = outline.bound_name(statement)
        copies = (found.get(each) is statement or (name and outline.bound_name(each) == name) for each in new)
        return next((index for index, is_copy in enumerate(copies) if is_copy), None)

    def is_landmark(statement: ast.stmt) -> bool:
        return not outline.is_import(statement) and (version(statement) is not None or _kind(statement) != _kind(node))

    at = old.index(other)
    before = next(filter(is_landmark, reversed(old[:at])), None)
    after = next(filter(is_landmark, old[at + 1 :]), None)
    start, stop = version(before) if before else -1, version(after) if after else len(new)
    # A reply that gives one definition and adds a call below it need not have been shown the file's own calls.
    repeats_all = all(version(each) is not None for each in old if outline.bound_name(each))
    shown = (before and after) or (repeats_all and len(new) > 1)
    return bool(shown) and start is not None and stop is not None and start < new.index(node) < stop


def _key(node: ast.stmt, body: list[ast.stmt]) -> str:
    """What a change of the statement would leave as it is."""
    match node:
        case ast.If() | ast.While():
            return f"{_kind(node)} {ast.dump(node.test)}"
        case ast.For():
            return f"for {ast.dump(node.target)} {ast.dump(node.iter)}"
        case ast.With():
            return f"with {[ast.dump(item) for item in node.items]}"
        case ast.Try():
            return f"try {ast.dump(node.body[0])}"
        case ast.Assign():
            return f"assign {[ast.dump(target) for target in node.targets]}"
        case ast.Expr(value=ast.Call(args=args)):
            return f"{_kind(node)} {[ast.dump(first) for first in args[:1]]}"
        case ast.Expr(value=ast.Constant(value=str())) if body.index(node):
            return f"docstring of {outline.bound_name(body[body.index(node) - 1])}"
    return ast.dump(node)


def _kind(node: ast.stmt) -> str:
    match node:
        case ast.Expr(value=ast.Call(func=callee)):
            return f"call {ast.dump(callee)}"
        case ast.AugAssign(target=target):
            return f"update {ast.dump(target)}"
    return f"{type(node).__name__} {outline.is_import(node)}"


def _has_own_subject(node: ast.stmt) -> bool:
    """Such as `register(Card)` or `TABLE["card"] = 1`, of which a file has one for each subject."""
    match node:
        case ast.Expr(value=ast.Call(args=[ast.Name(), *_] | [ast.Constant(value=str()), _, *_])):
            return True
    return isinstance(node, ast.Assign)


def _is_call(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)


def _is_nameless(node: ast.stmt) -> bool:
    return outline.bound_name(node) is None and not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)


def _likeness(first: ast.stmt, second: ast.stmt) -> float:
    return SequenceMatcher(None, ast.unparse(first), ast.unparse(second)).ratio()
