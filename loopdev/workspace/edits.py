"""Turn a reply into a file's new text, or say why it cannot be one."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from loopdev import leaks
from loopdev.errors import Rejected
from loopdev.workspace import docstrings, merge, outline, paths, reply
from loopdev.workspace.excerpt import GAP
from loopdev.workspace.snippet import ELIDED, Snippet
from loopdev.workspace.source import Source, split_lines

WHOLE_FILE_BYTES = 6000  # up to this size a file is shown whole, and may be answered whole


def apply(
    source: Source,
    path: str,
    text: str,
    *,
    definition: str = "",
    after: str = "",
    remove: Sequence[str] = (),
    folding: docstrings.Folding | None = None,
) -> Source:
    """The keywords are the unit's: what the reply was asked to write, where, and what is ordered out of the file.

    `folding` is how the reply's author saw the file. The long docstrings then stay as they are.
    """
    seen = source.with_text(folding.folded(source.text)) if folding else source
    edited = _edited(seen, path, text, definition, after, remove)
    edited = docstrings.restored(source, edited) if folding else edited
    if edited.text.count(docstrings.MARK) > source.text.count(docstrings.MARK):
        raise Rejected(f"`{docstrings.MARK}` stands for the docstring of other code. Write one of your own, or none")
    return edited


def _edited(source: Source, path: str, text: str, definition: str, after: str, remove: Sequence[str]) -> Source:
    if leaks.MARKER in text and leaks.MARKER not in source.text:
        raise Rejected(f"{leaks.MARKER} hides a secret. Leave its line alone, with SEARCH/REPLACE blocks around it")
    if replacements := reply.replacements(text):
        edited = replaced(source, replacements)
    elif paths.is_python(path):
        edited = _merged(source, path, text, definition, after)
    else:
        edited = _rewritten(source, text)
    if source.text.strip() and (replacements or not paths.is_python(path)):
        _check_whole(source, edited)
    if not paths.is_python(path):
        return edited
    outline.check_depth(edited.text, "the result")
    edited = merge.remove(edited, remove)
    _check_python(source, edited, remove)
    return edited


def _merged(source: Source, path: str, text: str, definition: str, after: str) -> Source:
    snippets = _snippets(text, path, source)
    if not source.text.strip() and len(snippets) == 1 and not snippets[0].body[0].col_offset:
        return source.with_text(_as_new_file(snippets[0], source))
    # Of several blocks, the last to define a name is the answer, and those before it are drafts or quotations.
    for snippet in snippets:
        source = merge.merge(source, snippet, definition, after)
    return source


def _snippets(text: str, path: str, source: Source) -> list[Snippet]:
    fenced = reply.blocks(text)
    if not fenced and "```" in text:
        raise Rejected("the code block is never closed")
    codes = [b.code for b in fenced if b.language in ("", "py", "pyi", "python", "python3")] if fenced else [text]
    snippets, errors = [], []
    for code in filter(str.strip, codes):
        try:
            snippets.append(_without_demonstration(Snippet.parse(code), path, source))
        except Rejected as error:
            # A broken block of examples or output is chatter. A broken definition is the answer, gone wrong.
            if re.search(r"(?m)^\s*(?:async def|def|class) \w", code):
                errors.append(error)
    snippets = [
        s for s in snippets if any(outline.bound_name(n) or isinstance(n, ast.If | ast.Try) for n in s.body)
    ] or [s for s in snippets if any(map(outline.is_import, s.body))]
    if errors or not snippets:
        raise errors[-1] if errors else Rejected("the reply has no fenced block of Python with a definition in it")
    return snippets


def _without_demonstration(snippet: Snippet, path: str, source: Source) -> Snippet:
    """Drop the prints, asserts and tests that small models add to show their code at work."""
    existing = {definition.name for definition in outline.definitions(source.text)}
    own_module = path.removesuffix(".py").replace("/", ".")

    def demonstrates(node: ast.stmt) -> bool:
        match node:
            case ast.Assert() | ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
                return True
            case ast.FunctionDef(name=name) if name.startswith("test_"):
                return name not in existing and not paths.is_test_code(path)
            case ast.ImportFrom(module=str(module), level=0):
                return f".{own_module}".endswith(f".{module}") and all(a.name in defined | existing for a in node.names)
            case ast.If() | ast.For() | ast.Try() | ast.With():
                return any(map(demonstrates, node.body)) and ast.unparse(node).partition("\n")[0] not in original
        return False

    defined = {outline.bound_name(node) for node in snippet.body}
    original = ast.unparse(outline.parse_or_empty(source.text)) if len(source.text) < WHOLE_FILE_BYTES else ""
    dropped = [
        node for node in snippet.body if demonstrates(node) and not (merge.is_main_guard(node) and "main" in defined)
    ]
    kept = [node for node in snippet.body if node not in dropped]
    for node in reversed(kept.copy()):
        name = outline.bound_name(node)
        sample = isinstance(node, ast.Assign) and name and name.islower() and name not in existing
        if sample and name in _names(dropped) and name not in _names([n for n in kept if n is not node]):
            kept.remove(node)
            dropped.append(node)
    if not paths.is_test_code(path):
        unused = [n for n in kept if isinstance(n, ast.Import) and ast.unparse(n) == "import pytest"]
        kept = [node for node in kept if node not in unused or "pytest" in _names(kept)]
    return replace(snippet, body=kept)


def _names(nodes: list[ast.stmt]) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _as_new_file(snippet: Snippet, source: Source) -> str:
    """The statements in the reply's own order and spacing."""
    lines: list[str] = []
    end = 0
    for node in snippet.body:
        numbers = snippet.with_comments(node)
        numbers = range(max(numbers.start, end), numbers.stop)
        blank = next((n for n in range(1, 3) if numbers.start <= n or snippet.lines[numbers.start - n - 1].strip()), 3)
        if numbers:
            lines += ["\n"] * (blank - 1 if lines else 0) + snippet.render(numbers, "", snippet.step)
        end = numbers.stop
    return "".join(lines).replace("\n", source.newline)


def _rewritten(source: Source, text: str) -> Source:
    fenced = reply.blocks(text)
    if len(source.text) > WHOLE_FILE_BYTES or len(fenced) != 1:
        raise Rejected("the reply has no SEARCH/REPLACE block" + (", nor one fenced block" if not source.text else ""))
    new = fenced[0].code
    kept = [line for line in source.lines if line.strip() and line.strip() in new]
    if len(kept) * 2 < sum(bool(line.strip()) for line in source.lines):
        raise Rejected("the block would replace most of the file. Use SEARCH/REPLACE blocks")
    return source.with_text(new.replace("\n", source.newline))


def replaced(source: Source, replacements: list[reply.Replacement]) -> Source:
    for replacement in replacements:
        lines, new = source.lines, split_lines(replacement.replace.replace("\n", source.newline))
        wanted = [line.rstrip() for line in split_lines(replacement.search)]
        have = [line.rstrip() for line in lines]
        places = [n for n in range(len(have)) if have[n : n + len(wanted)] == wanted] if wanted else [len(lines)]
        if len(places) != 1:
            problem = (
                f"matches {len(places)} places; add lines to it"
                if places
                else "is not in the file; copy whole lines exactly"
            )
            raise Rejected(f"the SEARCH text that starts `{wanted[0].strip()}` {problem}")
        head = "".join(lines[: places[0]])
        head += source.newline if head and not head.endswith(("\n", "\r")) else ""
        source = source.with_text(head + "".join(new + lines[places[0] + len(wanted) :]))
    return source


def _check_whole(before: Source, after: Source) -> None:
    for line in sorted({*map(str.strip, after.lines)} - {*map(str.strip, before.lines)}):
        if line == GAP or ELIDED.match(re.sub(r"^(?://|/\*|<!--)", "#", line.removesuffix("*/").removesuffix("-->"))):
            raise Rejected(f"`{line}` stands in for lines. Write them out, or SEARCH for fewer")


def _check_python(before: Source, after: Source, remove: Sequence[str]) -> None:
    try:
        outline.parse(after.text)
    except SyntaxError as error:
        raise Rejected(f"the file would not be valid Python: {error.msg}, at `{(error.text or '').strip()}`") from None
    names = {definition.name for definition in outline.definitions(after.text)}
    for definition in outline.definitions(before.text):
        ordered = any(f"{definition.name}.".startswith(f"{name}.") for name in remove)
        if isinstance(definition.node, outline.Scope) and definition.name not in names and not ordered:
            raise Rejected(f"the edit removes {definition.name}, which must stay")
