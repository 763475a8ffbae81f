"""The Python in a reply, and its statements rewritten in the style of the file that they go into."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from loopdev.errors import Rejected
from loopdev.languages.python.syntax import outline
from loopdev.workspace.source import indent_of, split_lines

# An ellipsis in a comment of a reply's own never belongs in a file, whether or not code was lost for it.
ELIDED = re.compile(r"\s*(?:(?:\.\.\.|pass)\s*)?#\s*[(\[]?(?:\.\.\.|…)")
_NOT_ABOUT_THE_CODE = re.compile(r"(?i)#\s*(?:file(?:name)?: *)?[\w/.-]+\.pyi?$|#.*\b(?:unchanged|omitted)\W*$")
_Block = outline.Scope | ast.If | ast.For | ast.While | ast.With | ast.Try


@dataclass(frozen=True)
class Snippet:
    lines: list[str]
    body: list[ast.stmt]
    literal: frozenset[int]  # lines that continue a string, whose leading space is data
    step: str

    @classmethod
    def parse(cls, code: str) -> "Snippet":
        code = code.replace("\r\n", "\n").strip("\n") + "\n"
        indented = code[0] in " \t"  # a method, written as it stands in its class
        text = f"if 1:\n{code}" if indented else code
        try:
            outline.check_depth(text, "the reply")
            tree = outline.parse(text)
        except SyntaxError as error:
            raise Rejected(f"the code is not valid Python: {error.msg}, at `{(error.text or '').strip()}`") from None
        body = tree.body
        if indented and isinstance(body[0], ast.If):
            body = body[0].body + body[1:]
        docstrings = {doc.value for node in ast.walk(tree) if (doc := outline.docstring(node))}
        literal = frozenset(
            number
            for node in ast.walk(tree)
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings
            for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
        )
        # Levels are counted in the least step, which a reply that mixes several may have anywhere.
        return cls(split_lines(text), body, literal, min(_steps(text), key=len, default="    "))

    def render(self, numbers: range, indent: str, step: str) -> list[str]:
        """Those lines moved to `indent`, with each deeper level as `step`."""
        own = indent_of(self.lines[numbers.start - 1])
        rendered = []
        for number in numbers:
            line = self.lines[number - 1]
            if number in self.literal or not line.startswith(own):
                rendered.append(line if number in self.literal or not line.strip() else indent + line.lstrip())
            elif line.strip():
                levels, rest = divmod(len(indent_of(line)) - len(own), len(self.step))
                rendered.append(indent + step * levels + " " * rest + line.lstrip(" \t"))
            else:
                rendered.append("\n")
        return rendered

    def moved(self, node: ast.stmt, numbers: range, indent: str, step: str) -> list[str]:
        """`render`, for the lines of a whole statement, which must still mean the same."""
        lines = self.render(numbers, indent, step)
        text = "".join((["if 1:\n"] if indent else []) + lines)
        meant = ast.If(ast.Constant(1), [node], []) if indent else node
        if len({outline.without_docstrings(ast.unparse(each)) for each in (meant, outline.parse_or_empty(text))}) > 1:
            raise Rejected("its indentation is uneven. Indent each level by four spaces")
        return lines

    def with_comments(self, node: ast.stmt) -> range:
        """Its lines and the comments directly above it, but for one that only says that code was left out."""
        numbers = outline.span(node)
        start = numbers.start
        while start > 1 and start - 1 not in self.literal and is_comment(above := self.lines[start - 2]):
            if is_aside(above):
                break
            start -= 1
        return range(start, numbers.stop)


def is_aside(line: str) -> bool:
    """A comment that speaks to the reader of the reply, such as the name of the file."""
    return bool(ELIDED.match(line) or _NOT_ABOUT_THE_CODE.match(line.strip()))


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def indent_step(text: str) -> str:
    """One level of indentation, as the first indented block has it."""
    return next(_steps(text), "    ")


def _steps(text: str) -> Iterator[str]:
    lines = split_lines(text)
    for node in ast.walk(outline.parse_or_empty(text)):
        if isinstance(node, _Block) and node.body[0].lineno > node.lineno:
            outer, inner = indent_of(lines[node.lineno - 1]), indent_of(lines[node.body[0].lineno - 1])
            if len(inner) > len(outer):
                yield inner[len(outer) :]
