"""--workspace: a project of its own, made from nothing or cloned."""

import re
import shutil
import tempfile
from pathlib import Path

from loopdev import leaks
from loopdev.errors import BadInput
from loopdev.workspace.git import Git, GitError

FOLDER = "workspaces"

_PYPROJECT = """\
[project]
name = "{name}"
version = "0.1.0"
dependencies = []

[tool.pytest.ini_options]
pythonpath = ["."]
"""


def place(here: Path, name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9](?:[\w.-]{0,60}[A-Za-z0-9])?", name, re.ASCII):
        raise BadInput(f"--workspace: {name!r} is not a name of letters, digits and hyphens.")
    return here / FOLDER / name


def make(root: Path, source: str | None) -> None:
    """Whole or not at all. One that is there is used as it is."""
    address = str(Path(source).resolve()) if source and Path(source).exists() else source
    if (root / ".git").exists():
        if address and Git(root).config("remote.origin.url") != address:
            raise BadInput(f"{root} exists, and is no clone of that. Choose another --workspace, or drop --init-from.")
        return
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise BadInput(f"{root} exists, and is no git repository. Choose another --workspace.")
    if not root.parent.exists():
        root.parent.mkdir(parents=True)
        (root.parent / ".gitignore").write_text("*\n")
    draft = Path(tempfile.mkdtemp(prefix=".new-", dir=root.parent)) / root.name
    try:
        if address:
            Git(draft.parent).as_the_user("clone", "--quiet", "--", address, str(draft))
        else:
            draft.mkdir()
            (draft / "pyproject.toml").write_text(_PYPROJECT.format(name=root.name))
            (draft / "README.md").write_text(f"# {root.name}\n")
            (draft / ".gitignore").write_text("__pycache__/\n.venv/\n.env\n")
            Git(draft).start("Start an empty project")
        draft.replace(root)
    except GitError as error:
        raise BadInput(f"the workspace cannot be made: {leaks.redact(str(error))}") from None
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)
