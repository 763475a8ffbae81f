"""A reply that holds the whole of a file which is not merged by name, and the lines that any edit of one loses."""

import re
from collections import Counter
from difflib import SequenceMatcher, get_close_matches

from loopdev.editing import reply
from loopdev.errors import Rejected, WrongForm
from loopdev.languages import registry
from loopdev.languages.intent import Intent
from loopdev.workspace import paths
from loopdev.workspace.source import Source

WHOLE_FILE_BYTES = 6000  # up to this size a file is shown whole, and may be answered whole

_ELLIPSIS = re.compile(r"(?:#|//|/\*|<!--|--|;|%)\s*[(\[]?(?:\.\.\.|…)")
_COMMENT = re.compile(r"#|//|/\*|\{/\*|<!--|--|;|%|\{#|\.\.\.|…")
_CODE_COMMENT = re.compile(r"//|/\*|\{/\*|\*(?: |/|$)|(?:\.\.\.|…)$")  # where `#`, `--` and `...` start code
_ASIDE = re.compile(r"<!--|\.\.\.|…|[*_]*[(\[][^()\[\]]*[)\]][*_]*$")  # in a document, where `#` starts a heading


def rewritten(source: Source, path: str, text: str) -> Source:
    fenced = reply.blocks(text)
    new = reply.document(text) if paths.is_prose(path) else fenced[0].code if len(fenced) == 1 else None
    if len(source.text) > WHOLE_FILE_BYTES:
        raise WrongForm("the reply has no SEARCH/REPLACE block")
    if new is None:
        raise WrongForm(
            "the reply has no SEARCH/REPLACE block, nor one fenced block. Around a text with fences, use a longer one"
        )
    kept = [line for line in source.lines if line.strip() and line.strip() in new]
    if len(kept) * 2 < sum(bool(line.strip()) for line in source.lines):
        raise WrongForm("the block would replace most of the file. Use SEARCH/REPLACE blocks")
    return source.with_text(new.replace("\n", source.newline))


def _logical_lines(text: str, *, is_code: bool) -> list[str]:
    """In code, a line that starts with an operator belongs to the one before it."""
    joined = re.sub(r"\n[ \t]*(?=(?:[?:]|\?\?|&&|\|\|) )", " ", text.replace("\r\n", "\n")) if is_code else text
    return [line.strip() for line in joined.splitlines() if line.strip()]


def check(before: Source, after: Source, path: str, intent: Intent, *, explicit: bool) -> None:
    """Raises Rejected for lines that are gone unasked. An `explicit` edit may delete, but not behind a comment."""
    is_parsed = registry.has_outline(path)
    old, new = (_logical_lines(source.text, is_code=is_parsed) for source in (before, after))
    still, more = set(new), Counter(new) - Counter(old)
    idle = _ASIDE if paths.is_prose(path) else _CODE_COMMENT if is_parsed else _COMMENT
    protected = set(old if intent.original is None else _logical_lines(intent.original, is_code=is_parsed))
    for tag, start, stop, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        added = [line for line in new[first:last] if line in more]
        lost = [line for line in old[start:stop] if line in protected and line not in still and not idle.match(line)]
        lost = [
            line for line in lost if not get_close_matches(line, added, 1) and not any(line in each for each in added)
        ]
        stand_ins = [line for line in added if idle.match(line)]
        fresh = [line for line in added if line not in stand_ins and not get_close_matches(line, old[start:stop], 1)]
        meant = intent.removes(word for line in lost for word in re.findall(r"\w+", line) if word not in after.text)
        # In a program, one new statement may well do the work of several, and have a comment.
        is_unreplaced = bool(lost) and not fresh if is_parsed else len(lost) > len(fresh)
        meant = meant or all(map(intent.blames, lost))
        if elided := [each for each in stand_ins if _ELLIPSIS.match(each) or (is_unreplaced and not meant)]:
            raise Rejected(f"`{elided[0]}` stands in for lines. Write them out, or SEARCH for fewer")
        if lost and not (explicit or fresh or meant):
            raise WrongForm(f"it leaves out `{lost[0][:100]}`. If that is meant to go, use a SEARCH/REPLACE block")
