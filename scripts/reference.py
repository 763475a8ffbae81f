#!/usr/bin/env python3
"""Write references/reference.md from each command's --help, and references/schemas from `loopdev schema`."""

from pathlib import Path

from typer.testing import CliRunner

from loopdev.cli import COMMANDS, GROUPS, app

REFERENCES = Path(__file__).parents[1] / "references"


def generated() -> dict[Path, str]:
    def printed(*args: str) -> str:
        return CliRunner().invoke(app, args, prog_name="loopdev", terminal_width=100, max_content_width=100).stdout

    sections = [
        f"## {' '.join(['loopdev', *args])}\n\n```text\n{printed(*args, '--help')}```\n"
        for args in ([], *zip(COMMANDS), *((group, name) for group, (_, names) in GROUPS.items() for name in names))
    ]
    page = "\n".join(["# Command reference\n\nMade from `--help` by `scripts/reference.py`.\n", *sections])
    schemas = {REFERENCES / "schemas" / f"{kind}.json": printed("schema", kind) for kind in ("report", "settings")}
    return {REFERENCES / "reference.md": page, **schemas}


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
