"""Which of a repository's Cargo.toml files are projects."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import tomli

Table = Mapping[str, Any]

# A package there is test data, or somebody else's, or needs a tool of its own.
_APART = re.compile(r"(?:^|/)(?:tests?|testdata|fixtures?|fuzz|examples?|benches|vendor|third[_-]party|templates?)/")


@dataclass(frozen=True)
class Workspace:
    """A lone package is one too. `members` are manifests by folder, and `apart` the other packages inside it."""

    folder: str
    members: Mapping[str, Table]
    apart: tuple[str, ...]


def parsed(data: bytes) -> Table:
    """Cargo itself says what is wrong with a file that is not TOML."""
    try:
        return tomli.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}


def table(value: object, *keys: str) -> Table:
    if not isinstance(value, dict):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def workspaces(files: Collection[str], read: Callable[[str], bytes], tested: Collection[str]) -> list[Workspace]:
    """`tested` are the files that hold tests. A package with none, inside another, is only more of that one's code."""
    folders = sorted(path.removesuffix("Cargo.toml") for path in files if posixpath.basename(path) == "Cargo.toml")
    manifests = {each: parsed(read(f"{each}Cargo.toml")) for each in folders if not _is_vendored(each, files)}
    roots = {each: _root_of(each, manifests) for each in manifests}
    inner = {root for root in roots.values() if any(root != each and root.startswith(each) for each in roots.values())}
    for root in (each for each in inner if not (_APART.search(each) or any(file.startswith(each) for file in tested))):
        folders = [each for each in folders if roots.get(each) != root]
    roots = {each: root for each, root in roots.items() if each in folders}
    return [
        Workspace(
            root,
            {each: manifests[each] for each in roots if roots[each] == root},
            tuple(each for each in folders if each.startswith(root) and roots.get(each) != root),
        )
        for root in dict.fromkeys(roots.values())
        if not _APART.search(root)
    ]


def _is_vendored(folder: str, files: Collection[str]) -> bool:
    return f"{folder}.cargo-checksum.json" in files


def _root_of(folder: str, manifests: Mapping[str, Table]) -> str:
    for outer in sorted((each for each in manifests if folder.startswith(each)), key=len, reverse=True):
        excluded = table(manifests[outer], "workspace").get("exclude", ())
        if "workspace" in manifests[outer] and not any(
            folder.startswith(posixpath.normpath(f"{outer}{each}") + "/") for each in excluded
        ):
            return outer
    return folder
