"""One run of a project's tests. Results come from the runner's report, by id. An exit code can only fail it."""

import json
import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from loopdev import leaks, posix
from loopdev.languages import obstacles
from loopdev.languages.project import Project, scratch_folder
from loopdev.settings import Settings
from loopdev.workspace.process import Finished
from loopdev.workspace.worktree import Worktree

_PROBE = Path(__file__).parents[2] / "languages/python/standalone" / "probe.py"
_OPTIONS = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short", "--color=no", "-q", "--rootdir=.")
_SET_UP = re.compile(r"(?s)ImportError while loading conftest '([^']+)'.*\nE +(?:ModuleNotFound|Import)Error")
MAX_REPORT_BYTES = 200_000_000
RUNNER = "the test runner"  # among the broken files, for a failure that no test explains

Result = Literal["passed", "skipped", "failed", "errored"]
Place = tuple[str, int]
_WORST_LAST: tuple[Result, ...] = ("passed", "skipped", "errored", "failed")


@dataclass(frozen=True)
class Case:
    """`obstacle` is the key of what kept it from running, if something did."""

    result: Result
    detail: str = ""
    obstacle: str = ""

    @property
    def red(self) -> bool:
        return self.result in ("failed", "errored")


@dataclass(frozen=True)
class TestRun:
    """`broken` holds the files that could not be collected, and `stopped` says why the run did not reach its end.

    Of the places that were watched, nothing ran the `unreached` ones, and no passing test the `untested` ones.
    """

    cases: dict[str, Case] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    stopped: str = ""
    seconds: float = 0
    unreached: tuple[Place, ...] | None = None
    untested: tuple[Place, ...] | None = None
    code: int | None = None  # the runner's exit code

    @property
    def passed(self) -> set[str]:
        return {name for name, case in self.cases.items() if case.result == "passed"}


@dataclass(frozen=True)
class Runner:
    worktree: Worktree
    project: Project
    settings: Settings
    options: tuple[str, ...] = ()  # for pytest
    keep: tuple[str, ...] = ()  # where given, the only test functions that are run
    drop: tuple[str, ...] = ()  # the ids of tests that are not

    @property
    def selective(self) -> bool:
        """Whether it can run less than the whole suite."""
        return not self.settings.test_command

    def run(self, tree: str, timeout: float, only: Sequence[str] = (), watch: Sequence[Place] = ()) -> TestRun:
        """Run the suite, or `only` those files and ids, on `tree`. Whatever the tests wrote is undone."""
        self.worktree.switch(tree)
        files = self.worktree.git.files(tree)
        for stale in (path for path in files if "__pycache__/" in path):
            (self.worktree.root / stale).unlink()
        try:
            self.project.extras.furnish(self.worktree.git, tree, self.worktree.root)
            with scratch_folder() as scratch:
                if command := self.settings.test_command:
                    return self._command(command, scratch, timeout)
                return self._pytest(scratch, timeout, only, watch, self._unittest_modules(files))
        finally:
            self.worktree.switch(tree)

    def _unittest_modules(self, files: Iterable[str]) -> list[str]:
        """The names of the files that unittest would find, and pytest by default would not."""
        named = (self.worktree.root / path for path in files if re.search(r"(?:^|/)test(?!_)\w*\.py$", path))
        return sorted({file.name for file in named if re.search(rb"(?s)TestCase\b.*\sdef test", file.read_bytes())})

    def _pytest(
        self, scratch: Path, timeout: float, only: Sequence[str], watch: Sequence[Place], modules: list[str]
    ) -> TestRun:
        """pytest names tests from the project's folder, and we from the top of the repository."""
        project, root, report = self.project, self.worktree.root, scratch / "report.jsonl"
        chosen = (f"./{each.removeprefix(project.folder)}" for each in only)
        order = {
            "args": [*_OPTIONS, *self.options, "-o", f"cache_dir={scratch}/cache", *chosen],
            "top": str(root),
            "prefix": project.folder,
            "modules": modules,
            "keep": self.keep,
            "drop": self.drop,
            "lent": project.environment.lent,
            "roots": [str(folder) for folder in project.roots(root)],
            "checkout": str(project.checkout),
            "editable": [str(project.checkout / folder) for folder in project.editable],
            "watch": watch,
            "report": str(report),
        }
        (scratch / "order.json").write_text(json.dumps(order))
        start = time.monotonic()
        done = project.run(
            [project.python, _PROBE, scratch / "order.json"],
            root,
            scratch,
            timeout=timeout,
            importable=False,
            within=project.folder,
        )
        cases, broken, running, ended = dict[str, Case](), {}, None, False
        unreached = untested = None
        for record in map(json.loads, _read(report).split(b"\n")[:-1]):
            record["id"] = leaks.without_known(record.get("id", "").replace(f"{root}/", ""))
            match record["event"]:
                case "broken":
                    broken[record["id"]] = self._clean(record["detail"])
                case "start":
                    running = record["id"]
                case "end":
                    ended = done.code in (0, 1, 5)  # the others mean that pytest itself gave up
                    if record["hits"] is not None:
                        unreached, untested = (_missed(watch, record[key]) for key in ("hits", "tested"))
                case "skipped file":
                    if (case := self._case("skipped", record)).obstacle:
                        cases[record["id"]] = case
                case "passed" | "skipped" | "failed" | "errored" as result:
                    _add(cases, record["id"], self._case(result, record))
        stopped = "" if ended else self._why(done)
        if (setup := _SET_UP.search(stopped)) and not cases:
            # pytest gives up on a conftest that cannot be imported. For us every test under it is red.
            return TestRun(broken={setup[1].rpartition("/")[0]: stopped}, seconds=time.monotonic() - start)
        if stopped and running:
            cases.setdefault(running, Case("failed", f"The run ended during this test: {stopped}"))
        if not (only or self.keep or self.drop or stopped):  # a part of the suite may well miss a target of coverage
            broken |= self._unexplained(done, cases, broken, passing_codes=(0, 5))
        return TestRun(cases, broken, stopped, time.monotonic() - start, unreached, untested, done.code)

    def _case(self, result: Result, record: Mapping[str, Any]) -> Case:
        if result == "passed":
            return Case(result)
        text = f"{record['detail']}\n{record.get('output', '')}"
        return Case(
            result, self._clean(record["detail"]), obstacles.of(result, text, dialled=record.get("dialled", False))
        )

    def _unexplained(
        self, done: Finished, cases: Mapping[str, Case], broken: Mapping[str, str], passing_codes: Sequence[int] = (0,)
    ) -> dict[str, str]:
        """A report may leave out a file of tests that does not load."""
        if done.code in (None, *passing_codes) or broken or any(case.red for case in cases.values()):
            return {}
        return {RUNNER: f"It exited {done.code}, and its report has no failure that explains it:\n{self._why(done)}"}

    def _command(self, command: str, scratch: Path, timeout: float) -> TestRun:
        from junitparser import Error, Failure, JUnitXml, JUnitXmlError, Skipped, TestCase

        report, start = scratch / "junit.xml", time.monotonic()
        line = command.replace("{junit}", shlex.quote(str(report)))
        done = self.project.run(posix.shell(line), self.worktree.root, scratch, timeout=timeout)
        cases: dict[str, Case] = {}
        kinds: dict[type, Result] = {Failure: "failed", Error: "errored", Skipped: "skipped"}
        try:
            root = JUnitXml.fromstring(_read(report))._elem
        except (SyntaxError, JUnitXmlError):
            return TestRun(stopped=f"it wrote no JUnit report: {self._why(done)}", seconds=time.monotonic() - start)
        # Not through the library's suites: Node puts cases straight under the root, and nests suites.
        pending = [(root, "")]
        for element, suites in pending:
            for child in element:
                if child.tag == "testsuite":
                    pending.append((child, f"{suites}{child.get('name', '')} > "))
                elif child.tag == "testcase":
                    case = TestCase.fromelem(child)
                    parts = (case.classname or "", suites + (case.name or ""))
                    name = "::".join(parts).replace(f"{self.worktree.root}/", "")
                    printed = {"output": f"{case.system_out or ''}\n{case.system_err or ''}"[-3000:]}
                    results = [
                        self._case(kinds[type(r)], {"detail": f"{r.message or ''}\n{r.text or ''}"[:3000], **printed})
                        for r in case.result
                    ]
                    for each in results or [Case("passed")]:
                        _add(cases, name, each)
        return TestRun(
            cases, self._unexplained(done, cases, {}), done.stopped, time.monotonic() - start, code=done.code
        )

    def _why(self, done: Finished) -> str:
        return self._clean(done.tail)

    def _clean(self, text: str) -> str:
        """The same from run to run, and fit to store."""
        return leaks.redact(text.replace(f"{self.worktree.root}/", "")) if text else ""


def _add(cases: dict[str, Case], name: str, case: Case) -> None:
    """A test that reports twice, as for its call and its teardown, has the worse result."""
    if name not in cases or _WORST_LAST.index(case.result) > _WORST_LAST.index(cases[name].result):
        cases[name] = case


def _missed(places: Sequence[Place], hits: Sequence[int]) -> tuple[Place, ...]:
    return tuple(place for place, hit in zip(places, hits, strict=True) if not hit)


def _read(report: Path) -> bytes:
    usable = report.is_file() and not report.is_symlink() and report.stat().st_size <= MAX_REPORT_BYTES
    return report.read_bytes() if usable else b""
