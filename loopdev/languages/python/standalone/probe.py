"""probe.py ORDER.json: run pytest, and write a line for each result as it comes.

A run that hangs or exits half way has then still said which tests finished, and which was running.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any, TextIO

HITS = "_loopdev_hits"
DIALLING = frozenset(("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"))


class Recorder:
    """`hits` has a byte for each watched statement, which sets it as it runs."""

    def __init__(self, out: TextIO, order: dict[str, Any], hits: bytearray) -> None:
        self.out, self.prefix, self.modules = out, order["prefix"], order["modules"]
        self.keep, self.drop = set(order["keep"]), set(order["drop"])
        self.dumps = json.dumps  # held here, since a test may patch the module's
        self.parallel = False
        self.hits, self.ever, self.by_passing_tests, self.passing = hits, 0, 0, False
        self.dialled = False  # whether the running test, or the file being collected, has tried the network
        self.dialled_on_import: set[str] = set()

    def audit(self, event: str, _: object) -> None:
        if event in DIALLING:
            self.dialled = True

    def take_hits(self) -> int:
        taken = int.from_bytes(self.hits, "little")
        self.hits[:] = bytes(len(self.hits))
        self.ever |= taken
        return taken

    def write(self, **record: Any) -> None:
        if record.get("id"):
            record["id"] = self.prefix + record["id"]
        self.out.write(self.dumps(record) + "\n")
        self.out.flush()

    def pytest_configure(self, config: Any) -> None:
        if config.getini("python_files") == ["test_*.py", "*_test.py"]:  # the project has not chosen its own
            for name in self.modules:
                config.addinivalue_line("python_files", name)

    def pytest_sessionstart(self, session: Any) -> None:
        self.parallel = session.config.pluginmanager.has_plugin("dsession")
        self.write(event="session")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.keep:
            items[:] = [item for item in items if self.prefix + item.nodeid.partition("[")[0] in self.keep]
        items[:] = [item for item in items if self.prefix + item.nodeid not in self.drop]

    def pytest_collectstart(self) -> None:
        self.dialled = False

    def pytest_collectreport(self, report: Any) -> None:
        if self.dialled:
            self.dialled_on_import.add(report.nodeid.partition("::")[0])
        if report.failed:
            self.write(event="broken", id=report.nodeid, detail=detail(report))
        elif report.skipped:
            self.skip(report, "skipped file")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.take_hits()
        self.dialled = self.passing = False
        self.write(event="start", id=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.passing = False
            # A web framework logs the error and answers 500, so the failure itself is a plain assertion.
            output = "".join(text[-2000:] for _, text in report.sections)
            result = "failed" if report.when == "call" else "errored"
            self.write(event=result, id=report.nodeid, detail=detail(report), output=output, dialled=self.dialled)
        elif hasattr(report, "context"):  # a subtest, which does not speak for its test
            return
        elif report.skipped:
            self.skip(report, "skipped")
        elif report.passed and report.when == "call":
            self.passing = True
            self.write(event="passed", id=report.nodeid)

    def pytest_runtest_logfinish(self) -> None:
        taken = self.take_hits()
        if self.passing:
            self.by_passing_tests |= taken

    def skip(self, report: Any, event: str) -> None:
        reason = str(report.longrepr[-1]) if isinstance(report.longrepr, tuple) else ""  # else an expected failure
        dialled = self.dialled or report.nodeid.partition("::")[0] in self.dialled_on_import
        self.write(event=event, id=report.nodeid, detail=reason[:500], dialled=bool(reason) and dialled)

    def end(self) -> None:
        self.take_hits()
        ever, tested = (list(each.to_bytes(len(self.hits), "little")) for each in (self.ever, self.by_passing_tests))
        self.write(event="end", hits=None if self.parallel else ever, tested=tested)


class Lender:
    """Finds loopdev's own pytest, and nothing else of loopdev's, for an environment that has none."""

    def __init__(self, folders: dict[str, str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return PathFinder.find_spec(name, [self.folders[name]]) if name in self.folders else None


def detail(report: Any) -> str:
    text = str(report.longreprtext)
    return text if len(text) <= 3000 else f"{text[:1000]}\n...\n{text[-2000:]}"


def watch(places: list[tuple[str, int]]) -> bytearray:
    """Have each statement that starts at one of `places` mark itself as it runs. All other code runs untouched."""
    hits = bytearray(len(places))
    setattr(builtins, HITS, hits)
    by_file: dict[str, dict[int, int]] = {}
    for index, (path, line) in enumerate(places):
        by_file.setdefault(str(Path(path).resolve()), {})[line] = index
    original, resolve = SourceFileLoader.source_to_code, os.path.realpath

    def source_to_code(self: Any, data: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        lines = by_file.get(resolve(path))
        return original(self, marked(ast.parse(data, path), lines) if lines else data, path, *args, **kwargs)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]
    return hits


def marked(tree: ast.Module, lines: dict[int, int]) -> ast.Module:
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


def main() -> int:
    order = json.loads(Path(sys.argv[1]).read_text())
    checkout, here = order["checkout"], order["top"]
    # An editable install names the user's checkout. The copy under test must be the one that is imported.
    sys.path[:] = order["roots"] + [entry for entry in sys.path[1:] if entry not in order["editable"]]
    os.environ["PYTHONPATH"] = os.pathsep.join(order["roots"])
    for name, module in list(sys.modules.items()):
        mapping = getattr(module, "MAPPING", {}) if name.startswith("__editable__") else {}
        mapping.update({k: here + v[len(checkout) :] for k, v in mapping.items() if v.startswith(checkout + os.sep)})
    hits = watch([(f"{here}/{path}", line) for path, line in order["watch"]]) if order["watch"] else bytearray()
    sys.meta_path.extend([Lender(order["lent"])] if order["lent"] else [])
    import pytest

    with Path(order["report"]).open("w", encoding="utf-8") as out:
        recorder = Recorder(out, order, hits)
        sys.addaudithook(recorder.audit)
        sys.argv[:] = ["pytest", *order["args"]]
        code = pytest.main(order["args"], plugins=[recorder])
        recorder.end()
    return int(code)


if __name__ == "__main__":
    sys.exit(main())
