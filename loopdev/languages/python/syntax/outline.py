"""The definitions in a Python file, by name."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from loopdev.errors import Rejected
from loopdev.workspace.source import split_lines

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

MAX_CLASS_BYTES = 6000
MAX_DEPTH = 200  # of the syntax tree of code to edit: the standard library's own tools for it recurse

_DECLARES = re.compile(r"overload|abstract")
_PLACEHOLDER = re.compile(r"pass$|\.\.\.$|raise NotImplementedError\b")
_TOO_DEEP = f"the code is nested more than {MAX_DEPTH} deep, which is the limit"


@dataclass(frozen=True)
class Definition:
    """A function, class or assigned name. `name` is dotted, and the lines include decorators."""

    name: str
    node: ast.stmt

    @property
    def lines(self) -> range:
        return span(self.node)

    @property
    def docstring_lines(self) -> range:
        return span(doc) if (doc := docstring(self.node)) else range(0)

    @property
    def kind(self) -> str:
        if isinstance(self.node, Function):
            return "declaration" if is_overload(self.node) else "function"
        return "class" if isinstance(self.node, ast.ClassDef) else "value"

    @property
    def is_placeholder(self) -> bool:
        return is_unwritten(self.node)

    @property
    def meaning(self) -> str:
        return ast.dump(self.node)


@lru_cache(maxsize=32)
def parse(text: str) -> ast.Module:
    """The tree is shared between callers, who must not change it. Whatever is wrong raises SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (RecursionError, MemoryError):
        raise SyntaxError(_TOO_DEEP) from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None


def check_depth(text: str, what: str) -> None:
    try:
        level: list[ast.AST] = [parse(text)]
    except SyntaxError as error:
        level = []
        if error.msg == _TOO_DEEP:
            raise Rejected(f"{what}: {_TOO_DEEP}") from None
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Rejected(f"{what}: {_TOO_DEEP}")


def parse_or_empty(text: str) -> ast.Module:
    try:
        return parse(text)
    except SyntaxError:
        return parse("")


def span(node: ast.stmt) -> range:
    """Its line numbers, from 1."""
    first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
    return range(first, (node.end_lineno or node.lineno) + 1)


def bound_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def docstring(node: ast.AST) -> ast.Expr | None:
    match node:
        case ast.Module() | ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
            match node.body:
                case [ast.Expr(value=ast.Constant(value=str())) as first, *_]:
                    return first
    return None


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A scope's statements, with those under `if` and `try`."""
    for node in body:
        yield node
        if isinstance(node, ast.If):
            yield from statements([*node.body, *node.orelse])
        elif isinstance(node, ast.Try):
            handled = [inner for handler in node.handlers for inner in handler.body]
            yield from statements([*node.body, *handled, *node.orelse, *node.finalbody])


@lru_cache(maxsize=32)
def definitions(text: str) -> tuple[Definition, ...]:
    """In file order. A file that does not parse has none."""
    return tuple(_walk(parse_or_empty(text).body, ""))


def find(text: str, name: str) -> list[Definition]:
    """Everything called `name`, such as a function and its overloads. An inner one needs no prefix."""
    for nested in (False, True):
        every = tuple(_walk(parse_or_empty(text).body, "", nested=True)) if nested else definitions(text)
        if found := [d for d in every if d.name == name] or [d for d in every if d.name.endswith(f".{name}")]:
            return found
    return []


def show(text: str, name: str) -> str:
    """The source of `name`, under the header of its class. A large class is shown as its skeleton."""
    lines, parts = split_lines(text), []
    for found in find(text, name):
        source = "".join(lines[found.lines.start - 1 : found.lines.stop - 1]).rstrip()
        if isinstance(found.node, ast.ClassDef) and len(source) > MAX_CLASS_BYTES:
            source = "\n".join(["# Skeleton only: the bodies are left out.", *_skeleton([found.node], "")])
        around = list(accumulate(found.name.split(".")[:-1], "{}.{}".format))
        owners = [d.node for each in around for d in find(text, each) if found.node.lineno in d.lines]
        headers = [" " * o.col_offset + _header(o).removesuffix(" ...") for o in owners if isinstance(o, Scope)]
        parts += [*(header for header in headers if header not in parts), source + "\n"]
    return "\n".join(parts).rstrip()


def skeleton(text: str, *, brief: bool = False) -> str:
    """Signatures and the first line of each docstring. `brief` leaves out annotations and defaults."""
    return "\n".join(_skeleton(parse_or_empty(text).body, "", brief)) or imports(text)[:2000]


def signatures(nodes: list[ast.stmt]) -> str:
    return "\n".join(_skeleton(nodes, ""))


def imports(text: str) -> str:
    """The module's import statements as written, with a block that holds only imports."""
    lines = split_lines(text)
    wanted = {number for node in parse_or_empty(text).body if is_import(node) for number in span(node)}
    kept = (line for n, line in enumerate(lines, 1) if n in wanted or (n - 1 in wanted and not line.strip()))
    return "".join(kept).rstrip()


def is_import(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return any(map(is_import, node.body)) and not any(isinstance(inner, Scope) for inner in node.body)
    return isinstance(node, ast.Import | ast.ImportFrom)


def inner_scopes(function: Function) -> list[ast.stmt]:
    return [node for node in statements(function.body) if isinstance(node, Scope)]


def is_overload(node: ast.stmt) -> bool:
    return any(ast.unparse(decorator).endswith("overload") for decorator in getattr(node, "decorator_list", ()))


def variant(node: ast.stmt) -> str:
    """What tells apart definitions that share a name."""
    for decorator in map(ast.unparse, getattr(node, "decorator_list", ())):
        if decorator.endswith(("overload", ".setter", ".deleter")):
            return decorator.rpartition(".")[2]
    registered = [*node.decorator_list, node.args] if isinstance(node, Function) and node.name == "_" else []
    return "".join(map(ast.dump, registered))


def names_in(*nodes: ast.AST) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def first_line(node: ast.stmt) -> str:
    return ast.unparse(node).partition("\n")[0]


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def is_no_op(node: ast.AST) -> bool:
    """`pass`, `...`, a docstring or any other bare constant."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def is_filler(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and ast.unparse(node) == "...")


def is_stub(node: ast.stmt) -> bool:
    """`def f(): ...` in a reply stands for the function as it is."""
    return (
        isinstance(node, Function)
        and ast.unparse(node.body[-1]) == "..."
        and len(node.body) <= 1 + bool(docstring(node))
    )


def is_unwritten(node: ast.AST) -> bool:
    """A function that only holds a place, and is not meant to."""
    if not isinstance(node, Function) or any(map(_DECLARES.search, map(ast.unparse, node.decorator_list))):
        return False
    rest = node.body[bool(docstring(node)) :]
    return len(rest) < 2 and all(_PLACEHOLDER.match(ast.unparse(statement)) for statement in rest)


def meaning(text: str) -> str:
    """A form of the code that is equal for two texts if only their comments or layout differ."""
    return ast.dump(module) if (module := parse_or_empty(text)).body else text


def without_docstrings(text: str) -> str:
    """A form of the code that is equal for two texts if only their docstrings, comments or layout differ."""
    tree = parse.__wrapped__(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | Scope) and docstring(node):
            del node.body[0]
    return ast.dump(tree)


def _walk(body: list[ast.stmt], prefix: str, *, nested: bool = False) -> Iterator[Definition]:
    """`nested` adds the functions and classes inside functions."""
    for node in statements(body):
        if name := bound_name(node):
            yield Definition(prefix + name, node)
            if isinstance(node, ast.ClassDef):
                yield from _walk(node.body, f"{prefix}{name}.", nested=nested)
            elif nested and isinstance(node, Function):
                yield from _walk(inner_scopes(node), f"{prefix}{name}.", nested=True)


def _skeleton(body: list[ast.stmt], indent: str, brief: bool = False) -> Iterator[str]:
    for node in statements(body):
        if isinstance(node, Scope):
            if brief and is_overload(node):
                continue
            summary = (ast.get_docstring(node) or "").partition("\n")[0][:90]
            yield f"{indent}{_header(node, brief)}" + (f"  # {summary}" if summary else "")
            if isinstance(node, ast.ClassDef):
                yield from _skeleton(node.body, indent + "    ", brief)
        elif bound_name(node):
            yield indent + first_line(node)[: 50 if brief else 100]


def _header(node: Scope, brief: bool = False) -> str:
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, [*node.bases, *node.keywords]))
        return f"class {node.name}({bases}):" if bases else f"class {node.name}:"
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    if brief:
        args = node.args
        star, stars = ([mark + each.arg] if each else [] for mark, each in (("*", args.vararg), ("**", args.kwarg)))
        names = (*(a.arg for a in (*args.posonlyargs, *args.args)), *star, *(a.arg for a in args.kwonlyargs), *stars)
        return f"{keyword} {node.name}({', '.join(name for name in names if name != 'self')})"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{keyword} {node.name}({ast.unparse(node.args)}){returns}: ..."
