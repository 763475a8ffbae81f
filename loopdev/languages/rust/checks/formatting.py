"""rustfmt, under the base's settings. It reads code without running it."""

from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from loopdev.languages import unformatted
from loopdev.languages.change import TOOL_TIMEOUT, Change, Found, NotApplicable, ToolError
from loopdev.languages.rust.environment.manifests import parsed, table
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace import process
from loopdev.workspace.source import Source

if TYPE_CHECKING:
    from loopdev.languages.rust.toolchain import RustToolchain


def check(toolchain: "RustToolchain", change: Change) -> Found:
    if not (files := [(path, file) for path, file in change.present if toolchain.owns(path)]):
        raise NotApplicable("no Rust file changed")
    if not toolchain.installation.has_rustfmt:
        problem = ToolError if toolchain.usage.checks_format else NotApplicable
        raise problem("rustfmt is not installed. Type: rustup component add rustfmt")
    findings, root = [], change.base.root
    for path, file in files:
        code = (change.head.root / path).read_bytes()
        if (wanted := _formatted(toolchain, code, path, root)) is None or wanted == code:
            continue  # the compiler reports a syntax error
        if _formatted(toolchain, code, path, change.head.root) == code:
            continue  # the change brings new settings, or a package of another edition
        old = (root / file.before).read_bytes() if file.before and change.base.has(file.before) else b""
        was_formatted = not old or _formatted(toolchain, old, path, root) == old
        if not (was_formatted or toolchain.usage.checks_format):
            continue
        differing = unformatted.lines(code, wanted)
        is_enforced = was_formatted and toolchain.usage.checks_format and _knows_the_settings(toolchain, path, root)
        if lines := (differing & file.added) or (differing if is_enforced else set()):
            severity = Severity.HIGH if is_enforced else Severity.LOW
            summary = "rustfmt would reformat this"
            findings.append(Finding("format", Axis.STYLE, severity, summary, path, min(lines), "rustfmt"))
    return Found(findings, "rustfmt")


def fixed(toolchain: "RustToolchain", path: str, root: Path, before: Source, after: Source) -> bytes:
    """Only a file that was formatted before, so that no line changes which the edit did not touch."""
    old, new = before.to_bytes(), after.to_bytes()
    if not toolchain.installation.has_rustfmt or (old.strip() and _formatted(toolchain, old, path, root) != old):
        return new
    return _formatted(toolchain, new, path, root) or new


def try_settings(toolchain: "RustToolchain", root: Path) -> None:
    if toolchain.usage.checks_format and (done := _run(toolchain, b"\n", f"{toolchain.folder}lib.rs", root)).code != 0:
        raise ToolError(f"rustfmt: {done.tail}")


def _knows_the_settings(toolchain: "RustToolchain", path: str, root: Path) -> bool:
    """Stable rustfmt passes over the options of nightly, which the project's CI must then be using."""
    return not _run(toolchain, b"\n", path, root).stderr


def _formatted(toolchain: "RustToolchain", code: bytes, path: str, root: Path) -> bytes | None:
    """None for code that does not parse."""
    done = _run(toolchain, code, path, root)
    if done.code != 0 and (done.stopped or _run(toolchain, b"\n", path, root).code != 0):
        raise ToolError(f"rustfmt: {done.tail}")
    return (done.stdout or code) if done.code == 0 else None  # it prints nothing for a file that it is told to skip


def _run(toolchain: "RustToolchain", code: bytes, path: str, root: Path) -> process.Finished:
    above = [root / each for each in PurePosixPath(path).parents]
    settings = _files(root, above, "rustfmt.toml", ".rustfmt.toml")
    manifests = [parsed(each.read_bytes()) for each in _files(root, above, "Cargo.toml")]
    edition = table(next(iter(manifests), {}), "package").get("edition", "2015")
    if not isinstance(edition, str):
        inherited = (table(each, "workspace", "package").get("edition") for each in manifests)
        edition = next(filter(None, inherited), "2021")
    options = [f"--edition={edition}", f"--config-path={next(iter(settings), '/dev/null')}", "--emit=stdout"]
    command = [str(toolchain.installation.programs / "rustfmt"), *options]
    return process.run(command, root, timeout=TOOL_TIMEOUT, env={"LANG": "C.UTF-8"}, stdin=code)


def _files(root: Path, folders: list[Path], *names: str) -> list[Path]:
    found = (folder / name for folder in folders for name in names)
    return [each for each in found if each.is_file() and each.resolve().is_relative_to(root.resolve())]
