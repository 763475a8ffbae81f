"""The crates in Cargo.toml and Cargo.lock."""

import re
from collections.abc import Iterator

import tomli

from loopdev.languages.treesitter.rules.dependencies import Ecosystem, Host, Package

_SECTIONS = ("dependencies", "dev-dependencies", "build-dependencies")
_PUBLIC = re.compile(r"/rust-lang/crates\.io-index/?$|\.crates\.io/?$")


def _manifest(text: str) -> Iterator[Package]:
    manifest = tomli.loads(text)
    tables = (manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values())
    for key, entry in (pair for table in tables for section in _SECTIONS for pair in table.get(section, {}).items()):
        entry = {"version": entry} if isinstance(entry, str) else entry
        name, wish = entry.get("package", key), entry.get("version", "")
        if "path" in entry or entry.get("workspace"):  # the workspace's own manifest then names the version
            continue
        if "git" in entry:
            yield Package(name, " ".join(entry.get(key, "") for key in ("git", "rev", "tag", "branch")), Host.URL, True)
        else:
            yield Package(
                name, re.sub(r"^(?=\d)", "^", wish), Host.PRIVATE if "registry" in entry else Host.PUBLIC, True
            )


def _lock(text: str) -> Iterator[Package]:
    for entry in tomli.loads(text).get("package", []):
        if not (source := entry.get("source")):
            yield Package(entry["name"], entry["version"], Host.LOCAL)
        elif source.startswith("git+"):
            yield Package(entry["name"], source, Host.URL)
        else:
            yield Package(entry["name"], entry["version"], Host.PUBLIC if _PUBLIC.search(source) else Host.PRIVATE)


ECOSYSTEM = Ecosystem("crates.io", {"Cargo.toml": _manifest, "Cargo.lock": _lock})
