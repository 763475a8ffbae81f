"""Turn a reply into a file's new text, or say why it cannot be one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from loopdev import leaks
from loopdev.editing import formats, replacements, text_edits
from loopdev.editing.excerpt import GAP
from loopdev.errors import Rejected
from loopdev.languages.intent import UNSTATED, Intent
from loopdev.languages.python.syntax import docstrings, edits, merge, outline
from loopdev.workspace import paths
from loopdev.workspace.source import Source


@dataclass(frozen=True)
class Edit:
    """`remarks` tell the reply's author where the file differs from what they wrote."""

    source: Source
    remarks: Sequence[str] = ()


def apply(
    source: Source,
    path: str,
    text: str,
    *,
    definition: str = "",
    after: str = "",
    remove: Sequence[str] = (),
    intent: Intent = UNSTATED,
    folding: docstrings.Folding | None = None,
) -> Edit:
    """The keywords are the unit's: what the reply was asked to write, where, and what is ordered out of the file.

    `folding` is how the reply's author saw the file. The long docstrings then stay as they are.
    """
    if leaks.MARKER in text and leaks.MARKER not in source.text:
        raise Rejected(f"{leaks.MARKER} hides a secret. Leave its line alone, with SEARCH/REPLACE blocks around it")
    seen, remarks = source.with_text(folding.folded(source.text)) if folding else source, list[str]()
    if explicit := replacements.found_in(text):
        edited = replacements.apply(seen, text)
    elif paths.is_python(path):
        edited, remarks = edits.merged(seen, path, text, definition, after, intent)
    else:
        edited = text_edits.rewritten(seen, path, text)
    if remove and paths.is_python(path):
        outline.check_depth(edited.text, "the result")
        edited = merge.remove(edited, remove)
    check(seen, edited, path, intent, remove=remove, explicit=explicit)
    edited = docstrings.restored(source, edited) if folding else edited
    if edited.text.count(docstrings.MARK) > source.text.count(docstrings.MARK):
        raise Rejected(f"`{docstrings.MARK}` stands for the docstring of other code. Write one of your own, or none")
    return Edit(edited.with_line_ends_of(source), remarks)


def check(
    before: Source, after: Source, path: str, intent: Intent, *, remove: Sequence[str] = (), explicit: bool
) -> None:
    """Raises Rejected unless the file still parses, and has lost nothing unasked.

    An `explicit` edit quotes each line that it deletes.
    """
    if before.text.strip() and GAP in {*map(str.strip, after.lines)} - {*map(str.strip, before.lines)}:
        raise Rejected(f"`{GAP}` stands in for lines. Write them out, or SEARCH for fewer")
    if re.search(r"[\udc80-\udcff]", before.text) and (added := _non_ascii(after) - _non_ascii(before)):
        raise Rejected(f"the file is not in UTF-8, so {min(added)!r} would be garbled there. Use plain ASCII")
    if paths.is_python(path):
        outline.check_depth(after.text, "the result")
        edits.check(before, after, remove, intent, explicit=explicit)
    else:
        formats.check(path, before.text, after.text)
        if before.text.strip():
            text_edits.check(before, after, path, intent, explicit=explicit)


def _non_ascii(source: Source) -> set[str]:
    return {character for character in source.text if not character.isascii()}
