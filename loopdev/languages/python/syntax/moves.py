"""Following a module that has moved."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath


def following(text: str, path: str, new_path: str, files: Collection[str]) -> str:
    """`text`, with its absolute imports and dotted names of the module at `path` leading to `new_path`."""
    packages = (each for each in PurePosixPath(path).parents if f"{each}/__init__.py" not in files)
    root = next(packages, PurePosixPath())
    if not (new_path.endswith(".py") and PurePosixPath(new_path).is_relative_to(root)):
        return text
    old, new = (_module(PurePosixPath(each).relative_to(root)) for each in (path, new_path))
    (package, _, name), (new_package, _, new_name) = old.rpartition("."), new.rpartition(".")
    text = re.sub(rf"(?m)^(\s*from ){re.escape(old)}(?= import\b)", rf"\g<1>{new}", text)
    if not package:  # its bare name could be anything else, so that stays
        return re.sub(
            rf"(?m)^(\s*import ){re.escape(name)}( as \w+)?(?=\s*(?:#|$))",
            lambda m: f"{m[1]}{new}{m[2] or f' as {name}'}",
            text,
        )
    imported = f"from {new_package} import {new_name}" if new_package else f"import {new_name}"
    text = re.sub(
        rf"(?m)^(\s*)from {re.escape(package)} import {re.escape(name)}( as \w+)?(?=\s*(?:#|$))",
        lambda match: match[1] + imported + (match[2] or ("" if name == new_name else f" as {name}")),
        text,
    )
    return re.sub(rf"(?<![\w.]){re.escape(old)}\b", new, text)


def _module(path: PurePosixPath) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")
