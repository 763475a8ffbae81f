"""Coverage of the changed statements alone: each sets a byte as it runs, and all other code runs untouched.

The bytes are a mapped file, which a test's child processes share. A tracer such as coverage.py would slow every line,
and would take the place of the project's own.
"""

from __future__ import annotations

import builtins
import mmap
import os
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False  # every child process imports this module, so it imports little
if TYPE_CHECKING:
    import ast
    from typing import Any

HITS = "_loopdev_hits"
_watched: dict[str, dict[int, int]] = {}  # by file and line, the number of the statement's byte


def watch(places: list[tuple[str, int]], folder: str) -> mmap.mmap:
    """A byte for each of `places`, for this process and those that it starts."""
    from pathlib import Path

    file, hook = Path(folder, f"hits-{os.getpid()}"), str(Path(__file__).parents[1])
    file.write_bytes(b"".join(b"%d %s\0" % (line, os.fsencode(Path(path).resolve())) for path, line in places))
    Path(f"{file}.bytes").write_bytes(bytes(len(places)))
    others = (each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each and each != hook)
    os.environ.update(LOOPDEV_HITS=str(file), PYTHONPATH=os.pathsep.join((hook, *others)))
    return _open(str(file))


def join(file: str) -> None:
    """In a child process, as it starts. One that runs as another user goes unmeasured."""
    if not os.access(f"{file}.bytes", os.W_OK):
        return
    _open(file)
    script = os.path.realpath(sys.argv[0])
    if script in _watched and sys.gettrace() is None:
        _trace(script)


def _open(file: str) -> mmap.mmap:
    with open(file, "rb") as listing:  # noqa: PTH123
        places = listing.read().split(b"\0")[:-1]
    with open(f"{file}.bytes", "r+b") as shared:  # noqa: PTH123
        hits = mmap.mmap(shared.fileno(), len(places))
    setattr(builtins, HITS, hits)
    sys.dont_write_bytecode = True  # marked code works only where it is watched
    if not _watched:
        for number, place in enumerate(places):
            line, _, path = os.fsdecode(place).partition(" ")
            _watched.setdefault(path, {})[int(line)] = number
        _mark_on_import()
    return hits


def _mark_on_import() -> None:
    original, resolve = SourceFileLoader.source_to_code, os.path.realpath

    def source_to_code(self: Any, data: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        lines = _watched.get(resolve(path))
        return original(self, _marked(data, path, lines) if lines else data, path, *args, **kwargs)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]


def mark_what_pytest_loads() -> None:
    """pytest compiles a plugin's modules itself, to rewrite their assertions, and the project may be a plugin."""
    rewriter = sys.modules.get("_pytest.assertion.rewrite")
    original: Any = getattr(rewriter, "rewrite_asserts", None)  # it is private, and the tests must run without it

    def rewrite_asserts(tree: ast.Module, source: bytes, path: str | None = None, *args: Any, **kwargs: Any) -> None:
        if lines := _watched.get(os.path.realpath(path or "")):
            tree.body = _marked(source, path or "", lines).body
        original(tree, source, path, *args, **kwargs)

    if original and original.__module__ != __name__:
        vars(rewriter)["rewrite_asserts"] = rewrite_asserts


def _trace(script: str) -> None:
    """Python compiles the script that it is given without a loader, so that one file is traced."""
    lines, main = _watched[script], vars(sys.modules["__main__"])

    def on_line(frame: Any, event: str, _: object) -> Any:
        if event == "line" and frame.f_lineno in lines:
            getattr(builtins, HITS)[lines[frame.f_lineno]] = 1
        return on_line

    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename == main.get("__file__") else None)


def _marked(source: bytes, path: str, lines: dict[int, int]) -> ast.Module:
    import ast

    tree = ast.parse(source, path)
    for parent in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(parent, field, None)
            for position, node in reversed(list(enumerate(block if isinstance(block, list) else []))):
                # `def f(): return 1` has two statements on its line, and the watched one is the inner.
                defines = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
                if node.lineno in lines and not (defines and isinstance(parent, (ast.Module, ast.ClassDef))):
                    mark = ast.parse(f"{HITS}[{lines[node.lineno]}] = 1").body[0]
                    for part in ast.walk(mark):
                        ast.copy_location(part, node)
                    getattr(parent, field).insert(position, mark)
    return tree
