"""Running pytest, and reading what our probe reports of it."""

import json
import re
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from loopdev import leaks
from loopdev.languages.project import Project
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.test_runs import Case, Place, Results, Selection, TestRun, read_report
from loopdev.workspace.process import Finished

_PROBE = Path(__file__).parents[1] / "standalone" / "probe.py"
_OPTIONS = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short", "--color=no", "-q", "--rootdir=.")
_SET_UP = re.compile(r"(?s)ImportError while loading conftest '([^']+)'.*\nE +(?:ModuleNotFound|Import)Error")


def run(
    project: Project, copy: Path, files: Collection[str], scratch: Path, selection: Selection, timeout: float
) -> TestRun:
    """pytest names tests from the project's folder, and we from the top of the repository."""
    interpreter, report, start = interpreter_of(project), scratch / "report.jsonl", time.monotonic()
    for stale in (path for path in files if "__pycache__/" in path):
        (copy / stale).unlink()
    options = [*_OPTIONS, "-o", f"cache_dir={scratch}/cache"]
    options += ["-n0"] if selection.in_one_process else []
    options += ["-Wignore"] if selection.ignoring_warnings else []
    order = {
        "args": [*options, *(f"./{each.removeprefix(project.folder)}" for each in selection.only)],
        "top": str(copy),
        "prefix": project.folder,
        "modules": _unittest_modules(copy, files),
        "keep": selection.keep,
        "drop": selection.drop,
        "lent": interpreter.environment.lent,
        "roots": [str(folder) for folder in interpreter.roots(copy)],
        "checkout": str(project.checkout),
        "editable": [str(project.checkout / folder) for folder in interpreter.editable],
        "watch": selection.watch,
        "report": str(report),
    }
    (scratch / "order.json").write_text(json.dumps(order))
    command = (interpreter.python, _PROBE, scratch / "order.json")
    done = project.run(command, copy, scratch, timeout=timeout, importable=False, within=project.folder)
    return _read(read_report(report), done, Results(copy), selection, time.monotonic() - start)


def _read(report: bytes, done: Finished, results: Results, selection: Selection, seconds: float) -> TestRun:
    running, ended = None, False
    unreached = untested = None
    for record in map(json.loads, report.split(b"\n")[:-1]):
        name = leaks.without_known(record.get("id", "").replace(f"{results.root}/", ""))
        texts, dialled = (record.get("detail", ""), record.get("output", "")), record.get("dialled", False)
        match record["event"]:
            case "broken":
                results.broken[name] = results.cleaned(record["detail"])
            case "start":
                running = name
            case "end":
                ended = done.code in (0, 1, 5)  # the others mean that pytest itself gave up
                if record["hits"] is not None:
                    unreached, untested = (_missed(selection.watch, record[key]) for key in ("hits", "tested"))
            case "skipped file":
                if (case := results.case("skipped", *texts, dialled=dialled)).obstacle:
                    results.add(name, case)
            case "passed" | "skipped" | "failed" | "errored" as result:
                results.add(name, results.case(result, *texts, dialled=dialled))
    stopped = "" if ended else results.cleaned(done.tail)
    if (setup := _SET_UP.search(stopped)) and not results.cases:
        # pytest gives up on a conftest that cannot be imported. For us every test under it is red.
        return TestRun(broken={setup[1].rpartition("/")[0]: stopped}, seconds=seconds)
    if stopped and running:
        results.cases.setdefault(running, Case("failed", f"The run ended during this test: {stopped}"))
    if selection.is_whole and not stopped:  # a part of the suite may well miss a target of coverage
        results.note_unexplained(done, passing_codes=(0, 5))
    return TestRun(results.cases, results.broken, stopped, seconds, unreached, untested, done.code)


def _unittest_modules(root: Path, files: Iterable[str]) -> list[str]:
    """The names of the files that unittest would find, and pytest by default would not."""
    named = (root / path for path in files if re.search(r"(?:^|/)test(?!_)\w*\.py$", path))
    return sorted({file.name for file in named if re.search(rb"(?s)TestCase\b.*\sdef test", file.read_bytes())})


def _missed(places: Sequence[Place], hits: Sequence[int]) -> tuple[Place, ...]:
    return tuple(place for place, hit in zip(places, hits, strict=True) if not hit)
