"""Running pytest. pytest names tests from the project's folder, and loopdev from the top of the repository."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from . import marks
from .report import Report, shortened


class Selector:
    """A plugin for each process that collects and runs tests: pytest's own, and each worker of xdist."""

    def __init__(self, report: Report, order: dict[str, Any]) -> None:
        self.report, self.order = report, order
        self.passed = self.failed = False

    def pytest_configure(self, config: Any) -> None:
        if config.getini("python_files") == ["test_*.py", "*_test.py"]:  # the project has not chosen its own
            for name in self.order["modules"]:
                config.addinivalue_line("python_files", name)
        if self.order["doctests"] and hasattr(config.option, "doctestmodules"):
            config.pluginmanager.register(Doctests(config, self.order))

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.report.selects(self.order["prefix"] + item.nodeid)]

    def pytest_runtest_logstart(self) -> None:
        self.passed = self.failed = False
        self.report.start_test()

    def pytest_runtest_logreport(self, report: Any) -> None:
        vars(report).setdefault("dialled", self.report.dialled)  # xdist carries it to the process that reports
        self.failed |= report.failed
        self.passed |= report.passed and report.when == "call" and not hasattr(report, "context")

    def pytest_runtest_logfinish(self) -> None:
        self.report.end_test(passed=self.passed and not self.failed)


class Doctests:
    """Collects the doctests of the listed files, where pytest's own options would take whole folders."""

    def __init__(self, config: Any, order: dict[str, Any]) -> None:
        self.option, self.prefix = config.option, order["prefix"]
        self.usual = self.option.doctestmodules, self.option.doctestglob
        self.files = {f"{order['top']}/{path}" for path in order["doctests"]}
        self.sources = set(order["doctest_sources"])
        if not order["only"]:
            # Given a folder and also a file in it, pytest 8 collects that file and nothing else.
            places = {Path(each).resolve() for each in config.args}
            resolved = {each: Path(each).resolve() for each in self.files}
            outside = (each for each, path in resolved.items() if places.isdisjoint((path, *path.parents)))
            config.args = [*config.args, *sorted(outside)]

    def pytest_collect_file(self, file_path: Any) -> None:
        """Called just before the hook of pytest's doctest plugin, which was registered earlier."""
        listed = str(file_path) in self.files
        self.option.doctestmodules, self.option.doctestglob = (True, [file_path.name]) if listed else self.usual

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """pytest takes any file that it is given for a module of tests, and `test_connection` there for a test."""
        files = (self.prefix + item.nodeid.partition("::")[0] for item in items)
        items[:] = [item for item, file in zip(items, files) if hasattr(item, "dtest") or file not in self.sources]  # noqa: B905


class Recorder:
    """A plugin for the process that hears every result."""

    def __init__(self, report: Report, prefix: str) -> None:
        self.report, self.prefix = report, prefix
        self.dialled_on_import: set[str] = set()

    def write(self, event: str, nodeid: str, **rest: Any) -> None:
        self.report.write(event=event, id=nodeid and self.prefix + nodeid, **rest)

    def pytest_collectstart(self) -> None:
        self.report.dialled = False

    def pytest_collectreport(self, report: Any) -> None:
        if self.report.dialled:
            self.dialled_on_import.add(report.nodeid.partition("::")[0])
        if report.failed:
            self.write("broken", report.nodeid, detail=shortened(str(report.longreprtext)))
        elif report.skipped:
            self.skip(report, "skipped file", self.report.dialled)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write("start", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        dialled = getattr(report, "dialled", self.report.dialled)
        if report.failed:
            # A web framework logs the error and answers 500, so the failure itself is a plain assertion.
            output = "".join(text[-2000:] for _, text in report.sections)
            result = "failed" if report.when == "call" else "errored"
            detail = shortened(str(report.longreprtext))
            self.write(result, report.nodeid, detail=detail, output=output, dialled=dialled)
        elif hasattr(report, "context"):  # a subtest, which does not speak for its test
            return
        elif report.skipped:
            self.skip(report, "skipped", dialled)
        elif report.passed and report.when == "call":
            self.write("passed", report.nodeid)

    def skip(self, report: Any, event: str, dialled: bool) -> None:
        reason = str(report.longrepr[-1]) if isinstance(report.longrepr, tuple) else ""  # else an expected failure
        dialled = dialled or report.nodeid.partition("::")[0] in self.dialled_on_import
        self.write(event, report.nodeid, detail=reason[:500], dialled=bool(reason) and dialled)


def main(order: dict[str, Any]) -> int:
    report = Report(order)
    import pytest

    marks.mark_what_pytest_loads()
    sys.argv[:] = ["pytest", *order["args"]]
    plugins = [Recorder(report, order["prefix"]), Selector(report, order)]
    code = pytest.main(["-p", f"{__package__}.xdist_worker", *order["args"]], plugins=plugins)
    report.write_hits()
    if code in (0, 1, 5):  # the others mean that pytest itself gave up
        report.write(event="end")
    return int(code)
