"""Comments and docstrings for new code. The code itself must come back the same."""

import logging
from collections.abc import Iterator
from functools import partial

from loopdev import progress
from loopdev.editing import edits
from loopdev.editing.repomap import section
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.languages.python.syntax import outline
from loopdev.router.models import Role
from loopdev.scorer.progress import Scored, Standing, compare
from loopdev.workspace import paths

log = logging.getLogger(__name__)


def document(run: Run, key: str, work: Work) -> Work:
    """Nothing here can fail a run: a reply that is of no use, or that makes the checks worse, is left out."""
    run.worktree.switch(work.tree)
    tree = work.tree
    for path, names in list(_undocumented(run, work.tree)):
        progress.stage(f"Docs: {path}")
        name = f"{key}/{path}"
        if data := run.models.optional(name, partial(_documented, run, name, path, names)):
            tree = run.worktree.write({path: data})
    before, after = (Scored.of(run.report(each, work.frozen), run.policy) for each in (work.tree, tree))
    if compare(after, before) is Standing.WORSE or after.score.gate_pass < before.score.gate_pass:
        log.info("  the docstrings made the checks worse, and are left out")
        return work
    return run.commit(work, tree, "Document the new code")


def _undocumented(run: Run, tree: str) -> Iterator[tuple[str, list[str]]]:
    """New public functions and classes without a docstring."""
    files = [file for file in run.worktree.git.changes(run.base, tree) if (file.after or "").endswith(".py")]
    # From every changed file, since code that only moved is not new.
    old = {definition.name for file in files for definition in outline.definitions(run.gate.base.text(file.before))}
    for file in files:
        if file.after and not paths.is_test_code(file.after):
            last = {definition.name: definition.node for definition in outline.definitions(run.repo.text(file.after))}
            bare = [
                name for name, node in last.items() if isinstance(node, outline.Scope) and not outline.docstring(node)
            ]
            if names := [name for name in bare if name not in old and "._" not in f".{name}"]:
                yield file.after, names


def _documented(run: Run, key: str, path: str, names: list[str]) -> bytes:
    before = run.worktree.read(path)

    def read(text: str) -> bytes:
        after = edits.apply(before, path, text, definition=names[0]).source
        if outline.without_docstrings(after.text) != outline.without_docstrings(before.text):
            raise Rejected("it changes the code. Copy the code exactly, and add only docstrings and comments")
        if lost := [line for line in before.lines if "#" in line and line.partition("#")[2].strip() not in after.text]:
            raise Rejected(f"it drops the comment of `{lost[0].strip()}`. Copy the code exactly, with its comments")
        return run.tidied(path, before, after)

    outermost = [name for name in names if name.rpartition(".")[0] not in names]
    code = section(path, "\n\n\n".join(outline.show(before.text, name) for name in outermost))
    samples = (d.name for d in outline.definitions(before.text) if outline.docstring(d.node) and 4 < len(d.lines) < 40)
    sample = next(
        (section("How this file documents its code", outline.show(before.text, name)) for name in samples), ""
    )
    context = sample, run.journal.recall(key, f"docstrings comments {' '.join(names)}")
    return run.models.ask(key, Role.WRITER, run.prompt("writer", context, code=code, names=names), read, tries=2)
