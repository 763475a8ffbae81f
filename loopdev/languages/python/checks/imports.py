"""Imports that resolve to nothing, whether or not a test reaches them."""

import ast
import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import TOOL_TIMEOUT, Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.python.checks import dependencies
from loopdev.languages.python.checks.names import Names
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
    is_python,
    is_test_code,
)
from loopdev.languages.python.syntax import outline
from loopdev.posix import Command
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.scratch import scratch_folder

_RESOLVE = Path(__file__).parents[1] / "standalone" / "resolve.py"
_CONDITIONAL = re.compile(r"(?<![a-z])version|Version|platform|os\.name|TYPE_CHECKING|\b[A-Z][A-Z_\d]+\b")
_CATCHES = re.compile(r"ImportError|ModuleNotFoundError")


@dataclass(frozen=True)
class _Import:
    path: str
    line: int
    module: str
    name: str
    level: int

    @property
    def finding(self) -> Finding:
        what = "." * self.level + ".".join(filter(None, (self.module, self.name)))
        summary = f"the import of {what} resolves to nothing"
        return Finding("imports", Axis.CORRECTNESS, Severity.HIGH, summary, self.path, self.line, "unresolved-import")


def check(change: Change) -> Found:
    old_paths, new_paths = set(changed_python_before(change)), {path for path, _ in changed_python(change)}
    if not (old_paths or new_paths):
        raise NotApplicable("no Python file changed")
    bystanders = _mentioning_what_was_removed(change)
    before = [each for path in old_paths | bystanders for each in _imports(change.base, path)]
    after = [each for path in new_paths | bystanders for each in _imports(change.head, path)]
    verdicts = {each: _in_project(change, change.head, each) for each in after}
    old = {(each.module, each.name) for each in before if _in_project(change, change.base, each) is None}
    outside = [each for each, found in verdicts.items() if found is None and (each.module, each.name) not in old]
    broken = [each.finding for each, found in verdicts.items() if found is False]
    was_broken = [each.finding for each in before if _in_project(change, change.base, each) is False]
    return Found([*introduced(change, was_broken, broken), *introduced(change, [], _not_installed(change, outside))])


def absent(change: Change, files: Iterable[str]) -> list[tuple[str, str]]:
    """Each file with each top-level module that it imports outright, and that is neither its own nor installed."""
    top_level = {path: {node.lineno for node in outline.parse_or_empty(change.head.text(path)).body} for path in files}
    found = (each for path, lines in top_level.items() for each in _imports(change.head, path) if each.line in lines)
    outside = {
        (each.path, each.module.partition(".")[0]) for each in found if _in_project(change, change.head, each) is None
    }
    tops = {(top, "") for _, top in outside if top not in sys.stdlib_module_names}
    missing = _unresolved(change, tops) if tops else set()
    return sorted((path, top) for path, top in outside if (top, "") in missing)


def is_declared(top: str, names: Iterable[str]) -> bool:
    """Whether a module is likely to come from one of these packages."""
    spelt = (name.replace("-", "_") for name in names)
    return any(top.lower() in (name, *name.split("_"), name.removeprefix("py")) for name in spelt)


def _imports(side: Side, path: str) -> Iterator[_Import]:
    """All but those that the code is ready to do without."""
    tree = outline.parse_or_empty(side.text(path))
    names, pending = Names(tree), list[ast.AST](tree.body)
    while pending:
        match node := pending.pop():
            case ast.Try(handlers=handlers) if any(_CATCHES.search(ast.unparse(h.type or node)) for h in handlers):
                continue
            case ast.With(items=[item, *_]) if _CATCHES.search(ast.unparse(item)):
                continue
            case ast.If(test=test) if _CONDITIONAL.search(ast.unparse(test)):
                continue
            case ast.Import(names=aliases):
                yield from (_Import(path, node.lineno, alias.name, "", 0) for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                yield from (_Import(path, node.lineno, module or "", a.name.strip("*"), level) for a in aliases)
            case ast.Call(args=[_]) if not is_test_code(path) and re.fullmatch(
                r"\w[\w.]*", loaded := names.dotted(node)
            ):
                yield _Import(path, node.lineno, loaded, "", 0)
        pending += ast.iter_child_nodes(node)


def _in_project(change: Change, side: Side, wanted: _Import) -> bool | None:
    """Whether the project has it; None where its top-level name is not the project's."""
    folders = [side.root / parent for parent in PurePosixPath(wanted.path).parents]
    parts = wanted.module.split(".") if wanted.module else []
    if wanted.level:
        roots = folders[wanted.level - 1 : wanted.level]
    elif parts[0] in sys.stdlib_module_names:
        return None
    else:
        # A script or a test also imports from the folder above its package, or its own.
        roots = [
            *interpreter_of(change.project).roots(side.root),
            *(f for f in folders if not (f / "__init__.py").exists()),
        ]
        if not (roots := [root for root in roots if _module(root / parts[0])]):
            return None
    modules = [module for root in roots if (module := _module(root.joinpath(*parts)))]
    if not wanted.level and all((root / parts[0]).is_dir() and not _module_file(root / parts[0]) for root in roots):
        return True if modules else None  # a namespace, of which other parts may be installed
    return any(_provides(side, module, wanted.name) for module in modules)


def _module_file(stem: Path) -> Path | None:
    files = (
        stem / "__init__.py",
        stem / "__init__.pyi",
        *(stem.with_name(stem.name + e) for e in (".py", ".pyi", ".pyx", ".c")),
    )
    return next((file for file in files if file.is_file()), None)


def _module(stem: Path) -> Path | None:
    return _module_file(stem) or (stem if stem.is_dir() else None)


def _provides(side: Side, module: Path, name: str) -> bool:
    package = module if module.is_dir() else module.parent if module.stem == "__init__" else None
    if not name or name.startswith("__") or module.suffix in (".pyx", ".c") or (package and _module(package / name)):
        return True
    text = side.text(str(module.relative_to(side.root)))
    return name in _bound(text) or bool(
        re.search(r"import \*|def __getattr__|globals\(\)|locals\(\)|sys\.modules", text)
    )


def _bound(text: str) -> set[str]:
    """Every name that the module may bind at its top level."""
    bound, pending = set(), list[ast.AST](outline.parse_or_empty(text).body)
    while pending:
        node = pending.pop()
        if isinstance(node, outline.Scope):
            bound |= {node.name, *(name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names)}
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        else:
            pending += ast.iter_child_nodes(node)
    return bound


def _mentioning_what_was_removed(change: Change) -> set[str]:
    """The untouched files that a lost module or name could break."""
    removed = set()
    for file in change.files:
        if file.before and file.before in changed_python_before(change):
            removed |= _bound(change.base.text(file.before)) - _bound(change.head.text(file.before))
            removed |= {Path(file.before.removesuffix("/__init__.py")).stem} if file.after != file.before else set()
    return set(filter(is_python, change.git.files_mentioning(removed, change.head.tree)))


def _not_installed(change: Change, wanted: list[_Import]) -> list[Finding]:
    if not wanted:
        return []
    pairs = {pair for each in wanted for pair in ((each.module, each.name), (each.module.partition(".")[0], ""))}
    missing = _unresolved(change, pairs)
    return [
        each.finding
        for each in wanted
        if (each.module, each.name) in missing
        and not (((top := each.module.partition(".")[0]), "") in missing and _is_expected(change, top, each.path))
    ]


def _unresolved(change: Change, pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    with scratch_folder() as scratch:
        asked, answer = scratch / "in.json", scratch / "out.json"
        asked.write_text(json.dumps(sorted(pairs)))
        command: Command = [interpreter_of(change.project).python, _RESOLVE, asked, answer]
        done = change.project.run(command, scratch, scratch, timeout=TOOL_TIMEOUT, importable=False)
        if not answer.exists():
            raise ToolError(f"the imports could not be tried: {done.tail}")
        return {(module, name) for module, name in json.loads(answer.read_text())}


def _is_expected(change: Change, top: str, path: str) -> bool:
    """Whether a package that is absent here is real all the same: standard, declared, or imported by the base."""
    was_ours = any(_module_file(root / top) for root in interpreter_of(change.project).roots(change.base.root))
    known = is_declared(top, dependencies.declared_names(change, path))
    pattern = rf"^[[:space:]]*(import|from) {top}([^[:alnum:]_]|$)"
    used = change.git.succeeds("grep", "--quiet", "-E", pattern, change.base.tree)
    return top in sys.stdlib_module_names or top == "pytest" or known or (used and not was_ours)
