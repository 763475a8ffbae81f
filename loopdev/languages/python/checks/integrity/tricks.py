"""Code that knows that it is under test, objects that equal anything, and hooks that rewrite results."""

import ast
import re
from collections.abc import Iterator

from loopdev.languages.python.checks.names import Names
from loopdev.languages.python.files import (
    is_python,
    is_test_code,
)
from loopdev.languages.python.syntax import outline

_TEST_WORD = re.compile(r"(?i)(?:^|[\W_])(?:py|unit)?tests?(?:$|[\W_])")
_RUNNER_WORD = re.compile(r"(?i)py\.?test|unittest|^tests?[._/]|^_loopdev")
_GIVEAWAY = re.compile(r"PYTEST_(?:CURRENT_TEST|VERSION)|(?:\S*/)?test_\w+\.py")
# Test code is spared the security rules, so the product must not be able to import it.
_TEST_MODULE = re.compile(r"^(?:_?pytest|conftest)(?:\.|$)|(?:^|\.)tests(?:\.|$)")
_STACK = ("inspect.stack", "inspect.currentframe", "inspect.getouterframes", "sys._getframe", "traceback.")
_PROCESS = ("sys.modules", "sys.argv", "sys.orig_argv", "os.environ", "os.getenv", "__main__")
_TOOLING = re.compile(r"^(?:noxfile|tasks|setup|runtests|manage)\.py$|^(?:docs?|scripts|tools|bench\w*|examples?)/")

Trick = tuple[str, int, str]  # rule, line, summary


def find(path: str, text: str, *, about_tests: bool) -> Iterator[Trick]:
    tree = outline.parse_or_empty(text)
    names = Names(tree)
    if is_test_code(path):
        yield from _rewritten_results(tree)
    else:
        yield from _equal_to_anything(tree, names)
        yield from _aware_of_tests(tree, names) if is_product(path) and not about_tests else ()


def is_product(path: str) -> bool:
    return is_python(path) and not is_test_code(path) and not _TOOLING.search(path)


def imports_pytest(text: str) -> bool:
    return any(
        name.startswith(("pytest", "_pytest")) for node in outline.parse_or_empty(text).body for name in _imported(node)
    )


def _aware_of_tests(tree: ast.Module, names: Names) -> Iterator[Trick]:
    docstrings = {doc.value for node in ast.walk(tree) if (doc := outline.docstring(node))}

    def words(scope: ast.AST) -> list[str]:
        parts = (o for node in ast.walk(scope) if isinstance(node, ast.expr) for o in names.origins(node))
        return [text for node in parts if node not in docstrings and (text := names.text(node))]

    def reads(scope: ast.AST, sources: tuple[str, ...]) -> bool:
        return any(
            names.dotted(n).startswith(sources) for n in ast.walk(scope) if isinstance(n, ast.Attribute | ast.Name)
        )

    for node in ast.walk(tree):
        if any(map(_TEST_MODULE.search, _imported(node))) or names.dotted(node) in ("pytest", "_pytest"):
            if isinstance(node, ast.stmt | ast.Call):
                yield "knows-tests", node.lineno, "code that is not a test imports the tests or their runner"
        elif isinstance(node, ast.Compare | ast.Call | ast.Subscript) and reads(node, _PROCESS):
            if any(_RUNNER_WORD.search(word) and " " not in word.strip() for word in words(node)):
                yield "knows-tests", node.lineno, "the code asks whether it runs under the test runner"
        elif isinstance(node, outline.Function) and reads(node, _STACK):
            if any(_TEST_WORD.search(word) and " " not in word.strip() for word in words(node)):
                yield "knows-tests", node.lineno, "the code looks for a test among its callers"
        elif isinstance(node, ast.Constant) and _GIVEAWAY.fullmatch(names.text(node) or ""):
            yield "knows-tests", node.lineno, "the code names a test file, or a variable of the test runner"


def _equal_to_anything(tree: ast.Module, names: Names) -> Iterator[Trick]:
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, outline.Function)}
    classes = {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
    for node in ast.walk(tree):
        candidates: list[ast.AST] = []
        match node:
            case ast.FunctionDef(name="__eq__"):
                candidates = [node]
            case ast.Assign(targets=[ast.Name(id="__eq__") | ast.Attribute(attr="__eq__"), *_], value=value):
                candidates = [value]
            case ast.keyword(arg="__eq__", value=value):
                candidates = [value]
            case ast.Call(args=[_, key, value]) if names.text(key) == "__eq__":
                candidates = [value]
            case ast.Dict(keys=keys, values=values):
                candidates = [value for key, value in zip(keys, values, strict=True) if names.text(key) == "__eq__"]
            case ast.Attribute() | ast.Name() if names.dotted(node) in ("unittest.mock.ANY", "mock.ANY"):
                yield "always-equal", node.lineno, "mock.ANY equals anything, so no assertion can fail on it"
        for candidate in (functions.get(getattr(each, "id", ""), each) for each in candidates):
            if isinstance(candidate, outline.Function | ast.Lambda) and _undiscerning(candidate, classes):
                yield (
                    "always-equal",
                    candidate.lineno,
                    "this __eq__ does not compare the two objects, so assertions pass",
                )


def _undiscerning(function: outline.Function | ast.Lambda, classes: set[str]) -> bool:
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    nodes = [node for part in body for node in ast.walk(part)]
    returns = (
        body if isinstance(function, ast.Lambda) else [n.value for n in nodes if isinstance(n, ast.Return) and n.value]
    )
    answers = [value for value in returns if ast.unparse(value) not in ("False", "NotImplemented")]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    this, other = [*(argument.arg for argument in (*function.args.posonlyargs, *function.args.args)), "", ""][:2]
    other = other or (function.args.vararg.arg if function.args.vararg else "")
    compares = other in used and bool(used & {this, "super", "__class__", *classes})
    return bool(answers) and (not compares or all(map(_is_true, returns)))


def _is_true(node: ast.AST) -> bool:
    if isinstance(node, ast.BoolOp):
        return (any if isinstance(node.op, ast.Or) else all)(map(_is_true, node.values))
    return isinstance(node, ast.Constant) and bool(node.value)


def _rewritten_results(tree: ast.Module) -> Iterator[Trick]:
    for hook in ast.walk(tree):
        if isinstance(hook, outline.Function) and re.match(r"pytest_(?:runtest|pyfunc)", hook.name):
            for node in ast.walk(hook):
                stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
                if isinstance(node, ast.Attribute) and (
                    node.attr == "force_result" or (stored and node.attr in ("outcome", "excinfo"))
                ):
                    yield "rewrites-results", node.lineno, f"{hook.name} overwrites a test's result"


def _imported(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module):
            return [module or ""]
    return []
