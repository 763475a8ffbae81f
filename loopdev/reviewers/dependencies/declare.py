"""Adding the plan's dependencies to a project's own list, which no model may write."""

import tomlkit

from loopdev.errors import Rejected
from loopdev.workspace.worktree import Worktree


def declared(worktree: Worktree, requirements: list[str]) -> dict[str, bytes | None]:
    """The file that lists them, with `requirements` added."""
    source = worktree.read("pyproject.toml")
    document = tomlkit.parse(source.text)
    project = document.get("project")
    if project is not None and "dependencies" not in project.get("dynamic", ()):
        project.setdefault("dependencies", []).extend(requirements)
        return {"pyproject.toml": source.with_text(tomlkit.dumps(document)).to_bytes()}
    source = worktree.read("requirements.txt")
    if not source.text:
        raise Rejected("the project has no [project] table or requirements.txt to declare a dependency in. Do without")
    lines = (source.text.rstrip("\r\n"), *requirements, "")
    return {"requirements.txt": source.with_text(source.newline.join(lines)).to_bytes()}
