"""A reply's Python, applied to a file."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopdev.errors import Rejected
from loopdev.languages.intent import Intent
from loopdev.languages.interface import Code
from loopdev.languages.python.syntax import demonstrations, docstrings, merge, omissions, outline
from loopdev.languages.python.syntax.snippet import ELIDED, Snippet, is_aside
from loopdev.wording import some_of
from loopdev.workspace.source import Source


def merged(source: Source, path: str, code: Code, intent: Intent) -> tuple[Source, list[str]]:
    offered = _snippets(code.blocks)
    usable = [replace(each, body=demonstrations.without(each.body, path, source.text, intent)) for each in offered]
    # A block that only calls things is an example, unless the reply has nothing else.
    tiers = (_defines, lambda snippet: any(map(outline.is_import, snippet.body)), lambda snippet: bool(snippet.body))
    snippets = next(filter(None, ([each for each in usable if fits(each)] for fits in tiers)), [])
    if not snippets or not (code.is_fenced or _defines(snippets[0]) or outline.is_import(snippets[0].body[0])):
        raise Rejected("the reply has no fenced block of Python with a definition in it")
    whole = offered[usable.index(snippets[0])]  # with its demonstrations
    if not source.text.strip() and len(snippets) == 1 and not snippets[0].body[0].col_offset:
        edited = source.with_text(_as_new_file(whole, snippets[0].body, source))
    else:
        edited = _in_turn(source, snippets, code, intent, literal=False)
    if edited == source and len(snippets) == 1 and intent.must_change:
        # So whatever it says differently is what it means to change.
        if _is_whole_file(whole, source):
            edited = source.with_text(_as_new_file(whole, whole.body, source))
        if edited == source:
            edited = _in_turn(source, snippets, code, intent, literal=True)
    left_out, stayed = list(_not_taken(offered, edited.text)), list(_stayed(snippets[-1], edited.text))
    notes = {
        "These were taken for examples, and left out": left_out,
        "These are still in the file, as a reply deletes nothing by leaving it out": stayed,
    }
    return edited, [f"{what}: {some_of([f'`{each}`' for each in found])}." for what, found in notes.items() if found]


def check(before: Source, after: Source, remove: Sequence[str], intent: Intent, *, explicit: bool) -> None:
    outline.check_depth(after.text, "the result")
    docstrings.check_no_new_mark(before.text, after.text)
    try:
        outline.parse(after.text)
    except SyntaxError as error:
        raise Rejected(f"the file would not be valid Python: {error.msg}, at `{(error.text or '').strip()}`") from None
    names = {definition.name for definition in outline.definitions(after.text)}
    scopes = (each for each in outline.definitions(before.text) if isinstance(each.node, outline.Scope))
    gone = [each.name for each in scopes if each.name not in names]
    ordered = [*remove, *(name for name in gone if explicit and intent.removes([name.rpartition(".")[2]]))]
    for name in gone:
        if not any(f"{name}.".startswith(f"{each}.") for each in ordered):
            raise Rejected(f"the edit removes {name}, which must stay")
    known = {line.strip() for line in before.lines}
    if elided := next((line.strip() for line in after.lines if ELIDED.match(line) and line.strip() not in known), ""):
        raise Rejected(f"`{elided}` stands in for code. Write every definition that you change in full")
    omissions.check(before.text, after.text, intent, explicit=explicit)


def _in_turn(source: Source, snippets: list[Snippet], code: Code, intent: Intent, *, literal: bool) -> Source:
    """Of several blocks, the last to define a name is the answer, and those before it are drafts or quotations."""
    for snippet in snippets:
        source = merge.merge(source, snippet, code.definition, code.after, intent, literal=literal)
    return source


def _snippets(codes: Sequence[str]) -> list[Snippet]:
    snippets = []
    for code in filter(str.strip, codes):
        try:
            snippets.append(Snippet.parse(code))
        except Rejected:
            # A broken block of examples or output is chatter. A broken definition is the answer, gone wrong.
            if re.search(r"(?m)^\s*(?:async def|def|class) \w", code):
                raise
    return snippets


def _defines(snippet: Snippet) -> bool:
    return any(outline.bound_name(node) or isinstance(node, ast.If | ast.Try) for node in snippet.body)


def _is_whole_file(snippet: Snippet, source: Source) -> bool:
    """Whether it has the file's code, and starts as it does. One that lacks the top comments was not shown them."""
    same_code = ast.dump(ast.Module(snippet.body, [])) == outline.meaning(source.text)
    same_start = snippet.lines[0].strip() == source.text.lstrip().partition("\n")[0].strip()
    return same_code and same_start and not snippet.body[0].col_offset


def _as_new_file(snippet: Snippet, kept: list[ast.stmt], source: Source) -> str:
    """The reply's own lines, but for the statements that are not `kept`."""
    dropped = {number for node in snippet.body if node not in kept for number in snippet.with_comments(node)}
    code = {number for node in kept for number in outline.span(node)}
    lines, blank = list[str](), 0
    for number, line in enumerate(snippet.lines, 1):
        if number in code or (number not in dropped and line.strip() and not is_aside(line)):
            lines += [*["\n"] * min(2, blank if lines else 0), line]
            blank = 0
        elif not line.strip():
            blank += 1
    return "".join(lines).replace("\n", source.newline)


def _not_taken(snippets: list[Snippet], text: str) -> Iterator[str]:
    have = {_gist(node) for node in ast.walk(outline.parse_or_empty(text)) if isinstance(node, ast.stmt)}
    for node in (node for snippet in snippets for node in snippet.body):
        for each in (node, *(node.body if isinstance(node, ast.ClassDef) else ())):
            ignored = outline.is_no_op(each) or outline.is_import(each) or isinstance(each, ast.ClassDef)
            if not ignored and _gist(each) not in have:
                yield _gist(each)


def _stayed(snippet: Snippet, text: str) -> Iterator[str]:
    """What a reply with every definition of the file lacks, and so may have meant to delete."""
    body, given = outline.parse_or_empty(text).body, {_gist(node) for node in snippet.body}
    names = {outline.bound_name(node) for node in snippet.body}
    if all(node.name in names for node in body if isinstance(node, outline.Scope)):
        code = (node for node in body if not (outline.is_import(node) or ast.unparse(node).startswith(("'", '"'))))
        yield from (_gist(node)[:100] for node in code if _gist(node) not in given)


def _gist(node: ast.stmt) -> str:
    """A function by its signature, a class by its decorators and header, and anything else by its first line."""
    if isinstance(node, outline.Function):
        return f"def {node.name}({ast.unparse(node.args)})"
    if isinstance(node, ast.ClassDef):
        return " ".join(ast.unparse(node).split("\n")[: len(node.decorator_list) + 1])
    return outline.first_line(node)[:100]
