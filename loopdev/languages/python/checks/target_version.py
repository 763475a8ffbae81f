"""The oldest Python that a project supports. Unlike its tools' other settings, this one is the change's to move."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopdev.languages.change import Change
from loopdev.languages.python.checks import tool_settings
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace.source import Source

# Of mypy, pyright and pylint, in TOML, INI or JSON.
_SETTING = re.compile(rb"""(?m)^(\s*"?(python_version|pythonVersion|py-version)"?\s*[=:]\s*["']?)(3\.\d+)""")
_REQUIRED = re.compile(r"""(?m)^requires-python\s*=\s*["'][^"'\n]*[>~=]=\s*3\.([7-9]|1\d)\b""")  # ruff knows none older


def carried_over(settings: bytes, changed: bytes) -> bytes:
    """A file of `settings`, with the versions that its `changed` form gives."""
    versions = {found[2]: found[3] for found in _SETTING.finditer(changed)}
    return _SETTING.sub(lambda found: found[1] + versions.get(found[2], found[3]), settings)


def for_ruff(change: Change, use: Use) -> Use:
    before, after = (_ruffs(interpreter_of(change.project).homes(side.root)) for side in (change.base, change.head))
    if after in ("", before) or use.value("--target-version"):
        return use
    return replace(use, options=(*use.options, f"--target-version={after}"))


def _ruffs(homes: Sequence[Path]) -> str:
    """As ruff finds it: in its own settings, or else in the project's."""
    if re.fullmatch(r"py3\d+", own := str((tool_settings.ruff(homes) or {}).get("target-version"))):
        return own
    required = (_REQUIRED.search(Source.read(home / "pyproject.toml").text) for home in homes)
    return next((f"py3{found[1]}" for found in required if found), "")
