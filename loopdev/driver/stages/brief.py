"""The coder's prompt: one unit, its tests, what it uses, and what went wrong last time."""

import re
from collections.abc import Iterator, Sequence

from loopdev.driver.context import Run, Work
from loopdev.ledger.documents import Design, Unit
from loopdev.reviewers.tests.identity import file_of, function_of
from loopdev.router.prompt import Prompt
from loopdev.scorer.report import Report
from loopdev.workspace import edits, outline, paths
from loopdev.workspace.repomap import RepoMap, section

MAX_FAILURES = 3
MAX_TESTS = 8
MAX_DOCUMENT = 10_000  # bytes
LONG_DEFINITION = 4000  # bytes, beyond which a few replaced lines are cheaper and safer than all of it


def prompt(
    run: Run, design: Design, work: Work, unit: Unit, units: Sequence[Unit], report: Report | None, *, optional: bool
) -> Prompt:
    repo = run.repo
    text, python = repo.text(unit.file), paths.is_python(unit.file)
    target = outline.show(text, unit.definition) if unit.definition and len(text) > edits.WHOLE_FILE_BYTES else ""
    own, extra = _file(repo, unit, text, target, report)
    context = (
        *(() if paths.is_prose(unit.file) else _tests(repo, work, unit, report)),
        *extra,
        *_used(repo, unit, units if unit.behaviour == run.feature else ()),
    )
    return run.prompt(
        "code",
        context,
        unit=unit,
        design=design,
        others=[other for other in units if other.label != unit.label],
        code=own,
        planned=unit.behaviour != run.feature,
        python=python,
        new=not text.strip(),
        large=len(text) > edits.WHOLE_FILE_BYTES,
        long=len(target) > LONG_DEFINITION or not unit.definition,
        problems=problems(report, unit.file) if report else "",
        optional=optional,
    )


def short_name(unit: Unit) -> str:
    """What a test or a traceback would call it."""
    parts = [part for part in unit.definition.split(".") if part and not part.startswith("__")]
    return parts[-1] if parts else unit.file.rpartition("/")[2].partition(".")[0]


def problems(report: Report, file: str | None = None) -> str:
    """The failing tests and the findings (in `file`, if one is given), cut down to what a repair needs."""
    details = {_gist(failure.detail): failure.id for failure in reversed(report.tests.failures[:20]) if failure.detail}
    parts = [
        f"{name} fails:\n{detail}" for detail, name in list(reversed(details.items()))[: MAX_FAILURES if file else 6]
    ]
    if report.tests.red > len(parts):
        parts.append(
            f"Not passing ({report.tests.red}): " + ", ".join(f.id for f in report.tests.failures[: 6 if file else 30])
        )
    for finding in [each for each in report.findings if each.path in (file, "") or file is None][:12]:
        if (
            finding.rule != "undone"
            and (finding.severity.blocks or not report.tests.red)
            and not (file and finding.rule == "unreached")
        ):
            parts.append(f"{finding}" + (f"\n    {finding.evidence[-1500:]}" if finding.evidence else ""))
    return "\n\n".join(parts)


def _gist(detail: str) -> str:
    lines = [
        line for line in detail.splitlines() if line.strip(" ^~E") and not re.search(r"importlib|Hint:|Use -v to", line)
    ]
    return "\n".join(line[:240] for line in (lines if len(lines) <= 18 else [*lines[:4], "...", *lines[-13:]]))


def _file(repo: RepoMap, unit: Unit, text: str, target: str, report: Report | None) -> tuple[str, list[str]]:
    """What of the unit's own file must be shown, and what should be if there is room."""
    if len(text) <= edits.WHOLE_FILE_BYTES:
        return repo.whole(unit.file) if text.strip() else "", []
    if not paths.is_python(unit.file):
        return repo.passages(unit.file, unit.behaviour, MAX_DOCUMENT), []
    header = section(f"{unit.file}: its imports", outline.imports(text), 4000)
    owner = unit.definition.rpartition(".")[0]
    around = repo.definition(f"{unit.file}::{owner}") if owner else None
    wrong = problems(report, unit.file) if report else ""
    words = set(re.findall(r"\w+", f"{unit.behaviour} {wrong}"))
    named = [
        d.name for d in outline.definitions(text) if d.name.rpartition(".")[2] in words and d.name != unit.definition
    ]
    # A short lower-case word in a sentence is more often English than a name.
    likely = [
        name
        for name in named
        if not name.rpartition(".")[2].isalpha() or not unit.definition or name.startswith(f"{owner}.")
    ]
    extra = [repo.definition(f"{unit.file}::{name}") or "" for name in likely[:6]]
    extra += [around or (repo.overview(unit.file) if not unit.definition and not unit.remove else "")]
    return f"{header}\n\n{section(unit.label, target, 40_000)}" if target else header, extra


def _tests(repo: RepoMap, work: Work, unit: Unit, report: Report | None) -> Iterator[str]:
    failing = [function_of(failure.id) for failure in report.tests.failures] if report else []
    small = [file for file in work.frozen.files if len(repo.text(file)) <= 3000 or not paths.is_python(file)]
    yield from (section(f"Tests that must pass: {file}", repo.text(file), 6000) for file in small)
    names = [name for name in dict.fromkeys((*failing[:MAX_FAILURES], *work.frozen.ids)) if file_of(name) not in small]
    sources = {
        name: outline.show(repo.text(file_of(name)), name.partition("::")[2].replace("::", ".")) for name in names
    }
    ranked = sorted(names, key=lambda name: (name not in failing, short_name(unit) not in sources[name]))[:MAX_TESTS]
    if shown := "\n\n\n".join(filter(None, map(sources.get, ranked))):
        yield section("Tests that must pass", shown, 9000)


def _used(repo: RepoMap, unit: Unit, siblings: Sequence[Unit]) -> Iterator[str]:
    """`siblings` are the user's other --files, since no plan says how they relate."""
    small = len(repo.text(unit.file)) <= edits.WHOLE_FILE_BYTES
    for reference in unit.uses[:8]:
        if reference != unit.label and not (small and reference.startswith(f"{unit.file}::")):
            yield repo.definition(reference) or (repo.overview(reference, 3000) if repo.text(reference) else "")
    yield from (repo.overview(o.file, 3000) for o in siblings if o.file != unit.file and repo.text(o.file))
