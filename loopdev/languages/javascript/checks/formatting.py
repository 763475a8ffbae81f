"""The project's prettier or biome, as a check and on the coder's files."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from loopdev.languages import unformatted
from loopdev.languages.change import Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.javascript.checks import lint, tools, uses
from loopdev.languages.javascript.checks.tools import Tools
from loopdev.languages.javascript.checks.uses import Use
from loopdev.languages.javascript.commands import Shell
from loopdev.languages.javascript.environment import packages
from loopdev.languages.project import Project
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace import paths
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.source import Source

_FORMATTED = (*tools.CODE, ".json", ".jsonc", ".md", ".mdx", ".css", ".scss", ".less", ".html", ".yml", ".yaml")
_SETTINGS = (*uses.SETTINGS["prettier"][0], *uses.SETTINGS["biome"][0], packages.MANIFEST, ".gitignore")


def check(own: Tools, change: Change) -> Found:
    if not (wanted := formatters(own, change.base.root, own.changed(change, _FORMATTED))):
        raise NotApplicable("the project has no formatter for these files")
    was = {file.after: file.before for file in change.files if file.before and change.base.has(file.before)}
    differing = _differing(change, change.head, wanted, ("prettier", "biome"))
    wanted = {use: [path for path in some if path in differing] for use, some in wanted.items()}
    old = {use: [was[path] for path in some if path in was] for use, some in wanted.items()}
    # Where the base was not formatted either, CI cannot be enforcing it. Nor will it object to new settings.
    before = change.remember(f"format {old}", lambda: list(_differing(change, change.base, old)), list[str])
    is_reset = any(tools.base_settings(change, tool) for tool in ("prettier", "biome"))
    still = _differing(change, change.head, wanted) if is_reset else differing
    findings = []
    for use, path in ((use, path) for use, some in wanted.items() for path in some):
        enforced = use.is_required and was.get(path) not in before and path in still
        if lines := (differing[path] & change.added(path)) or (differing[path] if enforced else set()):
            severity, what = Severity.HIGH if enforced else Severity.LOW, f"{use.program} would reformat this"
            findings.append(Finding("format", Axis.STYLE, severity, what, path, min(lines), use.program))
    return Found(findings, ", ".join(dict.fromkeys(each.program for each in wanted)))


def formatters(own: Tools, root: Path, files: Collection[str]) -> dict[Use, list[str]]:
    """A project that has both keeps biome to the files that it does not give to prettier."""
    found = own.by_use("prettier", root, files)
    left = [path for path in files if not any(use.is_required and path in some for use, some in found.items())]
    biome = own.by_use("biome", root, left, ("check", "ci", "format"))
    taken = {path for use, some in biome.items() if use.is_required or not found for path in some}
    found = {use: [path for path in some if path not in taken] for use, some in found.items()}
    found |= {use: [path for path in some if path in taken] for use, some in biome.items()}
    return {use: some for use, some in found.items() if some}


def _differing(
    change: Change, side: Side, wanted: Mapping[Use, Sequence[str]], settings_of: Collection[str] = ()
) -> dict[str, set[int]]:
    """The lines that would change, in each file that has some."""
    if not any(wanted.values()):
        return {}
    with tools.shell_on(change, side, settings_of) as shell:
        files = [path for some in wanted.values() for path in some if (shell.copy / path).is_file()]
        before = {path: (shell.copy / path).read_bytes() for path in files}
        for use, some in wanted.items():
            rewrite(shell, use, [path for path in some if path in before])
        after = {path: paths.inside(shell.copy, path).read_bytes() for path in files}
    return {path: unformatted.lines(before[path], after[path]) for path in files if before[path] != after[path]}


def rewrite(shell: Shell, use: Use, files: Sequence[str]) -> None:
    """A file that does not parse stays as it is: other checks report that."""
    if use.program == "biome":
        flags = (
            each for each in lint.biome_flags(use) if use.action == "format" or each.startswith(("--no-", "--vcs"))
        )
        words, excused = ["format", "--write", *flags], b"parse "
    else:
        words, excused = ["--write", "--ignore-unknown", *use.flags], b"SyntaxError"
    if files and (done := tools.run(shell, use, words, files)).code and excused not in done.stderr:
        raise tools.failure(shell, use, done)


def autofix(own: Tools, project: Project, path: str, settings_root: Path, before: Source, after: Source) -> bytes:
    """A file that was not formatted is left so, since the rest of it would fill the diff."""
    edited = after.to_bytes()
    try:
        wanted = formatters(own, settings_root, [path] if path.endswith(_FORMATTED) else [])
        if not wanted or (fixed := _formatted(project, next(iter(wanted)), path, settings_root, edited)) == edited:
            return edited
        old = before.to_bytes()
        return fixed if not old or _formatted(project, next(iter(wanted)), path, settings_root, old) == old else edited
    except ToolError:  # the check reports it
        return edited


def _formatted(project: Project, use: Use, path: str, settings_root: Path, code: bytes) -> bytes:
    """In a folder that has only the file, and the settings above it."""
    with scratch_folder() as scratch:
        root = scratch / project.checkout.name
        for folder in packages.upwards(path.rpartition("/")[0]):
            (root / folder).mkdir(parents=True, exist_ok=True)
            for file in (settings_root / folder).glob("*"):
                is_setting = paths.is_named(file.name, _SETTINGS) or any(file.name in each for each in use.flags)
                if is_setting and file.is_file() and not file.is_symlink():
                    shutil.copy(file, root / folder)
        tools.write(root, {path: code})
        rewrite(Shell(project, root, scratch), use, [path])
        return paths.inside(root, path).read_bytes()
