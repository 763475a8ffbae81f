"""Turn a reply into a file's new text, or say why it cannot be one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from loopdev import leaks
from loopdev.editing import formats, replacements, reply, text_edits
from loopdev.editing.excerpt import GAP
from loopdev.errors import Rejected, WrongForm
from loopdev.languages.intent import UNSTATED, Intent
from loopdev.languages.interface import Code, Language
from loopdev.languages.registry import language_of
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
    folded_but: str | None = None,
    unwritten: str = "",
) -> Edit:
    """The keywords are the unit's: what the reply was asked to write, where, and what is ordered out of the file.

    With `folded_but`, the reply's author saw no long docstring but that of this definition, so they stay as they are.
    So does that of an `unwritten` function: it is the task, and a small model rewrites it to describe its mistakes.
    """
    if leaks.MARKER in text and leaks.MARKER not in source.text:
        raise WrongForm(f"{leaks.MARKER} hides a secret. Leave its line alone, with SEARCH/REPLACE blocks around it")
    language, remarks = language_of(path), list[str]()
    seen = source if folded_but is None else source.with_text(language.folded(source.text, folded_but))
    if explicit := replacements.found_in(text):
        edited = replacements.apply(seen, text)
    elif language.merges_by_name(seen.text, [block.code for block in reply.blocks(text)] or [text]):
        edited, remarks = language.merged(seen, path, _code(text, language, definition, after), intent)
    else:
        edited = text_edits.rewritten(seen, path, text)
    if remove:
        edited = language.without(edited, remove)
    check(seen, edited, path, intent, remove=remove, explicit=explicit)
    edited = edited if folded_but is None else language.unfolded(source, edited)
    if unwritten and not (explicit or intent.wants_a_new_docstring):
        edited = language.with_old_docstring(source, edited, unwritten)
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
    if (language := language_of(path)).has_outlines:
        language.check_edit(before, after, remove, intent, explicit=explicit)
    else:
        formats.check(path, before.text, after.text)
    if before.text.strip() and not language.finds_omissions:
        text_edits.check(before, after, path, intent, explicit=explicit or bool(remove))


def _code(text: str, language: Language, definition: str, after: str) -> Code:
    fenced = reply.blocks(text)
    if not fenced and "```" in text:
        raise Rejected("the code block is never closed")
    blocks = [block.code for block in fenced if block.language in ("", *language.fences)] if fenced else [text]
    return Code(blocks, bool(fenced), definition, after)


def _non_ascii(source: Source) -> set[str]:
    return {character for character in source.text if not character.isascii()}
