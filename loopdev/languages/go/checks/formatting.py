"""gofmt, or gofumpt where the project's CI runs it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from loopdev.languages import ci_commands, unformatted
from loopdev.languages.change import TOOL_TIMEOUT, Change, Found, NotApplicable, ToolError
from loopdev.languages.go import imports, installation
from loopdev.languages.go.modules import folder_of
from loopdev.languages.project import Project
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.source import Source

if TYPE_CHECKING:
    from loopdev.languages.go.toolchain import GoToolchain

_CHECK_THE_FORMAT = ("gofmt", "gofumpt", "goimports", "golangci-lint")


@dataclass(frozen=True)
class Formatter:
    """It `is_required` unless the project has a CI that does without one."""

    command: tuple[str, ...]
    is_required: bool

    @classmethod
    def of(cls, toolchain: "GoToolchain", project: Project, root: Path) -> "Formatter":
        every = ci_commands.commands(root)
        theirs = [each for each in every if each.program in _CHECK_THE_FORMAT or each.runs("go", "fmt")]
        if any(each.program == "gofumpt" for each in theirs) and installation.program("gofumpt", project.checkout):
            version = ".".join(map(str, toolchain.module.go[:2]))
            return cls(("gofumpt", f"-lang=go{version}", f"-modpath={toolchain.module.path}"), is_required=True)
        simplifies = any(each.program == "gofmt" and "-s" in each.words for each in theirs)
        return cls(("gofmt", "-s") if simplifies else ("gofmt",), bool(theirs) or not every)

    def formatted(self, project: Project, texts: Sequence[bytes]) -> list[bytes]:
        """One that does not parse stays as it is."""
        with scratch_folder() as scratch:
            (folder := scratch / "code").mkdir()
            files = [folder / f"{number}.go" for number in range(len(texts))]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(text)
            done = project.run([*self.command, "-w", "."], folder, scratch, timeout=TOOL_TIMEOUT)
            if done.code != 0 and not (done.code == 2 and b".go:" in done.stderr):
                raise ToolError(f"{self.command[0]} failed: {done.tail}")
            return [file.read_bytes() for file in files]


def check(toolchain: "GoToolchain", change: Change) -> Found:
    if not (files := [(path, file) for path, file in change.present if toolchain.owns(path)]):
        raise NotApplicable("no Go file changed")
    formatter = Formatter.of(toolchain, change.project, change.base.root)
    old = [
        (change.base.root / f.before).read_bytes() if f.before and change.base.has(f.before) else b"" for _, f in files
    ]
    new = [(change.head.root / path).read_bytes() for path, _ in files]
    wanted, tool = formatter.formatted(change.project, [*new, *old]), formatter.command[0]
    findings = []
    for number, (path, file) in enumerate(files):
        # Where the base was not formatted either, the project's CI cannot be enforcing it for this file.
        is_enforced = formatter.is_required and wanted[len(files) + number] == old[number]
        differing = unformatted.lines(new[number], wanted[number])
        if lines := (differing & file.added) or (differing if is_enforced else set()):
            severity = Severity.HIGH if is_enforced else Severity.LOW
            findings.append(
                Finding("format", Axis.STYLE, severity, f"{tool} would reformat this", path, min(lines), tool)
            )
    return Found(findings, tool)


def fixed(toolchain: "GoToolchain", project: Project, path: str, root: Path, before: Source, after: Source) -> bytes:
    """With its package clause and imports repaired. It is formatted only if it was, so that no other line changes."""
    assert toolchain.go
    others = (each for each in sorted((root / folder_of(path)).glob("*.go")) if each != root / path)
    siblings = [each.read_text(errors="replace") for each in others if each.is_file() and not each.is_symlink()]
    after = after if before.text.strip() else _in_the_package(after, path, siblings)
    trees = {"": toolchain.go.root / "src", f"{toolchain.module.path}/": root / toolchain.folder}
    code = imports.repaired(after, imports.Surroundings(siblings, trees)).to_bytes()
    new, old = Formatter.of(toolchain, project, root).formatted(project, [code, before.to_bytes()])
    return new if old == before.to_bytes() else code


def _in_the_package(new: Source, path: str, siblings: Sequence[str]) -> Source:
    """A folder holds one package, and its external tests. A file behind a build constraint may be of another."""
    names = {imports.package_of(text).removesuffix("_test") for text in siblings if "//go:build" not in text}
    if len(names) != 1 or not new.text.strip() or "//go:build" in new.text:
        return new
    name, given = names.pop(), imports.package_of(new.text)
    if not given:
        return new.with_text(f"package {name}{2 * new.newline}{new.text}")
    is_external = given.endswith("_test") and path.endswith("_test.go")
    clause = f"package {name}_test" if is_external else f"package {name}"
    return new.with_text(re.sub(rf"(?m)^package {given}\b", clause, new.text, count=1))
