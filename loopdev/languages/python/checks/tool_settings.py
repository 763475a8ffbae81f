"""Which tools a project has chosen, read from one of its trees."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli

from loopdev.workspace.source import Source


def table(root: Path, tool: str, file: str = "pyproject.toml") -> dict[str, Any] | None:
    try:
        document = tomli.loads(Source.read(root / file).text)
    except ValueError:
        return None
    found = document.get("tool", {}).get(tool) if file == "pyproject.toml" else document or None
    return found if isinstance(found, dict) else None


def ruff(homes: Sequence[Path]) -> dict[str, Any] | None:
    tables = (table(home, "ruff", file) for home in homes for file in (".ruff.toml", "ruff.toml", "pyproject.toml"))
    return next((found for found in tables if found is not None), None)


def formatter(homes: Sequence[Path]) -> str | None:
    """Settings for ruff's linter alone do not say that its formatter is wanted."""
    if "format" in (ruff(homes) or {}):
        return "ruff format"
    return "black" if any(table(home, "black") is not None for home in homes) else None


def mypy_settings(root: Path) -> str | None:
    """The file that holds them."""
    if table(root, "mypy") is not None:
        return next((name for name in ("mypy.ini", ".mypy.ini") if (root / name).is_file()), "pyproject.toml")
    return next((n for n in ("mypy.ini", ".mypy.ini", "setup.cfg") if "[mypy]" in Source.read(root / n).text), None)


def pyright(root: Path) -> bool:
    return table(root, "pyright") is not None or (root / "pyrightconfig.json").is_file()
