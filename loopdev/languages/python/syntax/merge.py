"""Merge a reply's Python into a file by name. What the reply leaves out stays, byte for byte."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from loopdev.errors import Rejected, WrongForm
from loopdev.languages.intent import UNSTATED, Intent
from loopdev.languages.python.syntax import imports, outline, statement_matching
from loopdev.languages.python.syntax.outline import (
    Function,
    Scope,
    bound_name,
    docstring,
    is_filler,
    is_stub,
    is_text,
    span,
)
from loopdev.languages.python.syntax.snippet import Snippet, is_comment
from loopdev.languages.python.syntax.splice import Splice, above_comments, header
from loopdev.workspace.source import Source, indent_of


def merge(
    source: Source,
    snippet: Snippet,
    wanted: str = "",
    after: str = "",
    intent: Intent = UNSTATED,
    *,
    literal: bool = False,
) -> Source:
    """`wanted` names what was asked for, which a reply may give without its class or its outer function.

    What is new goes `after` that name. A `literal` merge also takes the comments and the layout of unchanged code.
    """
    splice, owner = _Merge(source, snippet, after=after, intent=intent, literal=literal), wanted.rpartition(".")[0]
    module = splice.module
    rest = [node for node in snippet.body if not splice.nest(node, wanted)]
    methods = [node for node in rest if owner and _is_method(node, source.text, owner)]
    splice.block(module.body, [node for node in rest if node not in methods], module)
    if methods:
        classes = [d.node for d in outline.find(source.text, owner) if isinstance(d.node, ast.ClassDef)]
        if not classes:
            raise Rejected(f"the file has no class {owner} yet. Give the method under its `class` line")
        splice.block(classes[0].body, methods, classes[0])
    return splice.result()


@dataclass(kw_only=True)
class _Merge(Splice):
    after: str
    intent: Intent
    literal: bool

    def block(self, old: list[ast.stmt], new: list[ast.stmt], parent: ast.Module | ast.ClassDef | ast.If) -> None:
        if old and not isinstance(parent, ast.Module) and self.shares_a_line(old[0]):
            raise WrongForm("a class or block on one line cannot be merged. Use SEARCH/REPLACE blocks")
        indent = indent_of(self.lines[span(old[0]).start - 1]) if old else ""
        anchor: ast.stmt | None = None
        waiting: list[ast.stmt] = []
        versions = statement_matching.unnamed(old, new)
        imports.drop_shadowed(self, old, new)
        for node in new:
            if is_filler(node) or (outline.is_overload(node) and node is not _same_name(new, node)[0]):
                continue
            if is_text(node) and node is new[0] and not isinstance(parent, ast.If):
                self._set_docstring(parent, node, indent)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                if same := imports.add(self, node, old, self._changed_below(node, old, new, versions)):
                    self._update(same, node)
            elif outline.is_overload(node):
                waiting += self._set_overloads(old, _same_name(new, node), indent)
            elif (twin := self._twin(old, node) if bound_name(node) else versions.get(node)) is None:
                if outline.is_import(node):
                    self.insert(imports.end_of(self, old), [node], indent, before=1)
                else:
                    waiting.append(node)
            else:
                self._update(twin, node)
                if not outline.is_import(twin):
                    anchor = next(outer for outer in old if twin.lineno in span(outer))
                    self.insert_before(next(iter(_same_name(old, anchor)), anchor), waiting, indent)
                    waiting = []
        anchor = next((node for node in old if bound_name(node) == self.after.rpartition(".")[2]), anchor)
        if anchor is None and isinstance(parent, ast.Module):
            waiting = self._place_constants(old, waiting)
        self.append(old, anchor, waiting, indent)

    def nest(self, node: ast.stmt, wanted: str) -> bool:
        """Merge `node` if it belongs inside a function, and say whether it did."""
        text, (owner, _, name) = self.source.text, wanted.rpartition(".")
        if not isinstance(node, Scope):
            return False
        found = outline.find(text, wanted) if wanted else []
        owner = found[0].name.rpartition(".")[0] if found else owner
        for host in (d.node for each in (wanted, owner) if each for d in outline.find(text, each)):
            if not isinstance(host, Function):
                continue
            # A prompt shows an inner function under the headers around it, and a reply may do the same.
            inner = [each for each in _under_headers(node) if each.name == name != host.name]
            if inner and (known := [self._twin(outline.inner_scopes(host), each) for each in inner])[0]:
                for old, new in zip(filter(None, known), inner, strict=False):
                    self._update(old, new)
                return True
            if _same_name(self.snippet.body, host) or (node.name != name and _same_name(self.module.body, node)):
                continue
            if twin := self._twin(outline.inner_scopes(host), node):
                self._update(twin, node)
                return True
            if node.name == name and not self.shares_a_line(host.body[0]):
                code = host.body[bool(outline.docstring(host)) :] or host.body
                user = next((each for each in code if name in ast.unparse(each)), code[-1])
                self.insert_before(user, [node], indent_of(self.lines[span(user).start - 1]))
                return True
        return False

    def _twin(self, old: list[ast.stmt], node: ast.stmt) -> ast.stmt | None:
        """The statement of the file that the named `node` is a version of."""
        named = _same_name(old, node) or _same_name(list(outline.statements(old)), node)
        same = [twin for twin in named if ast.dump(twin) == ast.dump(node)]
        if len(named) > 1 and not same:
            raise WrongForm(f"the file has `{bound_name(node)}` {len(named)} times. Use SEARCH/REPLACE blocks")
        return next(iter(same or named), None)

    def _changed_below(
        self, node: ast.stmt, old: list[ast.stmt], new: list[ast.stmt], versions: dict[ast.stmt, ast.stmt]
    ) -> list[ast.stmt]:
        """The file's statements that the reply has below `node`, or that its new code is to follow."""
        below = [each for each in new[new.index(node) :] if not outline.is_import(each)]
        names = {*map(bound_name, below), self.after.rpartition(".")[2]} - {None}
        named = (each for each in old if names & {*map(bound_name, outline.statements([each]))})
        return [*named, *filter(None, map(versions.get, below))]

    def _update(self, old: ast.stmt, new: ast.stmt) -> None:
        indent = indent_of(self.lines[span(old).start - 1])
        if isinstance(old, ast.If) and isinstance(new, ast.If) and _adds_imports_to(old, new):
            self.block(old.body, new.body, old)
        elif isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and not all(map(is_filler, old.body)):
            self._update_header(old, new, indent)
            self.block(old.body, new.body, old)
        elif is_stub(new) and not is_stub(old):
            return
        elif (
            ast.dump(old) != ast.dump(new) or self._comments(old, new) or (self.literal and not self.shares_a_line(old))
        ):
            if self.shares_a_line(old):
                raise WrongForm("statements that share a line cannot be merged. Use SEARCH/REPLACE blocks")
            self.replace(span(old), self._keeping_docstring(old, new, indent))
        self._update_comments_above(old, new, indent)

    def _update_comments_above(self, old: ast.stmt, new: ast.stmt, indent: str) -> None:
        """A reply is seldom shown those, so it replaces them only by a version of them."""
        ours = range(above_comments(self.lines, span(old).start) + 1, span(old).start)
        theirs = range(self.snippet.with_comments(new).start, span(new).start)
        lines = self.snippet.render(theirs, indent, self.step) if theirs else []
        before, after = ("".join(map(str.strip, each)) for each in (self.lines[ours.start - 1 : ours.stop - 1], lines))
        reworded = before and SequenceMatcher(None, before, after).ratio() > 0.5
        if before != after and (reworded or (self.literal and after and not before)):
            self.replace(ours, lines)

    def _update_header(self, old: ast.ClassDef, new: ast.ClassDef, indent: str) -> None:
        """A reply may shorten `class A(B):` to `class A:` and drop the decorators, and means no change by it."""
        if new.decorator_list and _dumps(new.decorator_list) != _dumps(old.decorator_list):
            decorators = self.snippet.render(range(span(new).start, new.lineno), indent, self.step)
            self.replace(range(span(old).start, old.lineno), decorators)
        elif old.decorator_list and not new.decorator_list:
            self._drop_decorators(old)
        bases = [*new.bases, *new.keywords]
        if bases and _dumps(bases) != _dumps([*old.bases, *old.keywords]):
            self.replace(
                header(old, self.lines), self.snippet.render(header(new, self.snippet.lines), indent, self.step)
            )

    def _drop_decorators(self, old: ast.ClassDef) -> None:
        for decorator in old.decorator_list:
            if self.intent.removes([ast.unparse(decorator).partition("(")[0].rpartition(".")[2]]):
                self.replace(range(decorator.lineno, (decorator.end_lineno or 0) + 1), [])

    def _keeping_docstring(self, old: ast.stmt, new: ast.stmt, indent: str) -> list[str]:
        lines = self.snippet.moved(new, span(new), indent, self.step)
        kept = docstring(old)
        if kept and isinstance(new, Scope) and not docstring(new) and not self.shares_a_line(kept):
            at = header(new, self.snippet.lines).stop - span(new).start
            if at < len(lines):
                lines[at:at] = self.lines[kept.lineno - 1 : span(kept).stop - 1]
        return lines

    def _set_docstring(self, parent: ast.Module | ast.ClassDef, new: ast.stmt, indent: str) -> None:
        if old := docstring(parent):
            self._update(old, new)
        elif isinstance(parent, ast.ClassDef):
            self.insert(header(parent, self.lines).stop - 1, [new], indent, after=1)
        else:
            at = next((n for n, line in enumerate(self.lines) if not is_comment(line)), len(self.lines))
            self.insert(at, [new], indent, after=1)

    def _set_overloads(self, old: list[ast.stmt], group: list[ast.stmt], indent: str) -> list[ast.stmt]:
        """Overloads have no names of their own, so they are replaced together. Returns those that are new."""
        if not (existing := _same_name(old, group[0])):
            return group
        if _dumps(existing) != _dumps(group):
            numbers = range(span(existing[0]).start, span(existing[-1]).stop)
            self.replace(numbers, self.rendered(group, indent))
        return []

    def _place_constants(self, old: list[ast.stmt], nodes: list[ast.stmt]) -> list[ast.stmt]:
        """Put leading assignments that need no definition above the first one. Returns the other nodes."""
        first = next((node for node in old if isinstance(node, Scope)), None)
        if first is None:
            return nodes
        later = {bound_name(node) for node in old if node.lineno >= first.lineno}
        assignments = takewhile(lambda node: bound_name(node) and not isinstance(node, Scope), nodes)
        constants = list(takewhile(lambda node: later.isdisjoint(outline.names_in(node)), assignments))
        self.insert_before(first, constants, "")
        return nodes[len(constants) :]

    def _comments(self, old: ast.stmt, new: ast.stmt) -> bool:
        """Whether the reply's copy of unchanged code brings a comment, or drops one that was meant to go."""
        written = {self.snippet.lines[number - 1].partition("#")[2].strip() for number in span(new)}
        original = [self.lines[number - 1] for number in span(old)]
        dropped = (line for line in original if line.partition("#")[2].strip() not in {"", *written})
        return any(comment not in "".join(original) for comment in written) or any(map(self._is_unwanted, dropped))

    def _is_unwanted(self, line: str) -> bool:
        """Whether its comment was meant to go."""
        comment, intent = line.partition("#")[2].strip(), self.intent
        directive = re.match(r"(?:type: *)?(ignore|noqa|nosec|pragma|pylint)", comment)
        quoted = intent.blames(comment) or bool(directive and directive[1] in intent.failures)
        return quoted or intent.removes(["comment", *re.findall(r"\w{4,}", comment)])


def _adds_imports_to(old: ast.If, new: ast.If) -> bool:
    same_test = ast.dump(old.test) == ast.dump(new.test)
    return outline.is_import(old) and same_test and _dumps(new.orelse) in ("", _dumps(old.orelse))


def _under_headers(node: Scope) -> Iterator[Scope]:
    """What is in a definition that holds nothing but others."""
    children = [child for child in node.body if isinstance(child, Scope)]
    for child in children if len(children) == len(node.body) else ():
        yield from (child, *_under_headers(child))


def _is_method(node: ast.stmt, text: str, owner: str) -> bool:
    if not isinstance(node, Function):
        return False
    first = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)][:1]
    static = "staticmethod" in map(ast.unparse, node.decorator_list)
    known = {definition.name for definition in outline.definitions(text)}
    return first in (["self"], ["cls"]) or static or (f"{owner}.{node.name}" in known and node.name not in known)


def _same_name(body: list[ast.stmt], node: ast.stmt) -> list[ast.stmt]:
    name = bound_name(node)
    return [
        other
        for other in body
        if name and bound_name(other) == name and outline.variant(other) == outline.variant(node)
    ]


def _dumps(nodes: Sequence[ast.AST]) -> str:
    return "".join(map(ast.dump, nodes))
