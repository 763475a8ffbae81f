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
    offered, definition, after = _snippets(code.blocks), code.definition, code.after
    usable = [replace(each, body=_without_demonstrations(each, path, source, intent)) for each in offered]
    # A block that only calls things is an example, unless the reply has nothing else.
    tiers = (_defines, lambda snippet: any(map(outline.is_import, snippet.body)), lambda snippet: bool(snippet.body))
    snippets = next(filter(None, ([each for each in usable if fits(each)] for fits in tiers)), [])
    if not snippets or not (code.is_fenced or _defines(snippets[0]) or outline.is_import(snippets[0].body[0])):
        raise Rejected("the reply has no fenced block of Python with a definition in it")
    if not source.text.strip() and len(snippets) == 1 and not snippets[0].body[0].col_offset:
        whole = offered[usable.index(snippets[0])]
        edited = source.with_text(_as_new_file(whole, snippets[0].body, source))
    else:
        edited = _in_turn(source, snippets, definition, after, intent, literal=False)
    if (
        edited == source and len(snippets) == 1 and intent.must_change
    ):  # so whatever it says differently is what it means to change
        whole = replace(snippets[0], body=offered[usable.index(snippets[0])].body)
        if ast.dump(ast.Module(whole.body, [])) == outline.meaning(source.text) and not whole.body[0].col_offset:
            edited = source.with_text(_as_new_file(whole, whole.body, source)) if _has_header(whole, source) else edited
        if edited == source:
            edited = _in_turn(source, snippets, definition, after, intent, literal=True)
    told = {
        "These were taken for examples, and left out": list(_not_taken(offered, edited.text)),
        "These are still in the file, as a reply deletes nothing by leaving it out": list(
            _stayed(snippets[-1], edited.text)
        ),
    }
    return edited, [f"{what}: {some_of([f'`{each}`' for each in found])}." for what, found in told.items() if found]


def check(before: Source, after: Source, remove: Sequence[str], intent: Intent, *, explicit: bool) -> None:
    outline.check_depth(after.text, "the result")
    if after.text.count(docstrings.MARK) > before.text.count(docstrings.MARK):
        raise Rejected(f"`{docstrings.MARK}` stands for the docstring of other code. Write one of your own, or none")
    try:
        outline.parse(after.text)
    except SyntaxError as error:
        raise Rejected(f"the file would not be valid Python: {error.msg}, at `{(error.text or '').strip()}`") from None
    names = {definition.name for definition in outline.definitions(after.text)}
    gone = [
        each
        for each in outline.definitions(before.text)
        if isinstance(each.node, outline.Scope) and each.name not in names
    ]
    ordered = [*remove, *(each.name for each in gone if explicit and intent.removes([each.name.rpartition(".")[2]]))]
    for definition in gone:
        if not any(f"{definition.name}.".startswith(f"{name}.") for name in ordered):
            raise Rejected(f"the edit removes {definition.name}, which must stay")
    known = {line.strip() for line in before.lines}
    if elided := next((line.strip() for line in after.lines if ELIDED.match(line) and line.strip() not in known), ""):
        raise Rejected(f"`{elided}` stands in for code. Write every definition that you change in full")
    omissions.check(before.text, after.text, intent, explicit=explicit)


def _in_turn(
    source: Source, snippets: list[Snippet], definition: str, after: str, intent: Intent, *, literal: bool
) -> Source:
    """Of several blocks, the last to define a name is the answer, and those before it are drafts or quotations."""
    for snippet in snippets:
        source = merge.merge(source, snippet, definition, after, intent, literal=literal)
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


def _without_demonstrations(snippet: Snippet, path: str, source: Source, intent: Intent) -> list[ast.stmt]:
    dropped = demonstrations.among(snippet.body, path, source.text, intent)
    return [node for node in snippet.body if node not in dropped]


def _defines(snippet: Snippet) -> bool:
    return any(outline.bound_name(node) or isinstance(node, ast.If | ast.Try) for node in snippet.body)


def _has_header(snippet: Snippet, source: Source) -> bool:
    """Whether it starts as the file does. One that lacks the comments at the top was not shown them."""
    return snippet.lines[0].strip() == source.text.lstrip().partition("\n")[0].strip()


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
            idle = isinstance(each, ast.Pass) or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
            if not (idle or outline.is_import(each) or isinstance(each, ast.ClassDef)) and _gist(each) not in have:
                yield _gist(each)


def _stayed(snippet: Snippet, text: str) -> Iterator[str]:
    """What a reply with every definition of the file lacks, and so may have meant to delete."""
    body, given = outline.parse_or_empty(text).body, {_first_lines(node) for node in snippet.body}
    names = {outline.bound_name(node) for node in snippet.body}
    if all(node.name in names for node in body if isinstance(node, outline.Scope)):
        code = (node for node in body if not (outline.is_import(node) or ast.unparse(node).startswith(("'", '"'))))
        yield from (_first_lines(node)[:100] for node in code if _first_lines(node) not in given)


def _first_lines(node: ast.stmt) -> str:
    """A class's decorators and header, and the gist of anything else."""
    if isinstance(node, ast.ClassDef):
        return " ".join(ast.unparse(node).split("\n")[: len(node.decorator_list) + 1])
    return _gist(node)


def _gist(node: ast.stmt) -> str:
    """A definition by its signature, and anything else by its first line."""
    if isinstance(node, outline.Function):
        return f"def {node.name}({ast.unparse(node.args)})"
    return "" if isinstance(node, ast.ClassDef) else ast.unparse(node).partition("\n")[0][:100]
