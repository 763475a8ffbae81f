"""Merge a reply's Python into a file by name. What the reply leaves out stays, byte for byte."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from loopdev.errors import Rejected
from loopdev.languages.intent import UNSTATED, Intent
from loopdev.languages.python.syntax import outline, twins
from loopdev.languages.python.syntax.outline import Function, Scope, bound_name, docstring, span
from loopdev.languages.python.syntax.snippet import Snippet, indent_step, is_comment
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
    splice, owner = _Splice(source, snippet, after, intent, literal), wanted.rpartition(".")[0]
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


def remove(source: Source, names: Sequence[str]) -> Source:
    """Take definitions out, with the comments above them and the blank lines before those."""
    for name in names:
        while found := [d for d in outline.definitions(source.text) if d.name == name]:
            lines, numbers = source.lines, found[-1].lines
            start, stop = _above_comments(lines, numbers.start), numbers.stop - 1
            while start and not lines[start - 1].strip():
                start -= 1
            while not start and stop < len(lines) and not lines[stop].strip():
                stop += 1
            text = "".join(lines[:start] + lines[stop:])
            try:
                outline.parse(text)
            except SyntaxError:  # it was all that its block held
                filler = indent_of(lines[numbers.start - 1]) + "pass" + source.newline
                text = "".join([*lines[:start], filler, *lines[stop:]])
            source = source.with_text(text)
    return source


@dataclass
class _Splice:
    """Edits are collected against the original line numbers, and made at the end."""

    source: Source
    snippet: Snippet
    after: str
    intent: Intent
    literal: bool
    edits: list[tuple[int, int, list[str]]] = field(default_factory=list)  # slice of lines, and what replaces it
    gaps: list[tuple[int, int, list[str]]] = field(default_factory=list)  # to follow a file's first imports
    shadowed: dict[ast.Import | ast.ImportFrom, list[ast.alias]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self.module = outline.parse(self.source.text)
        except SyntaxError as error:
            raise Rejected(f"the file does not parse ({error.msg}). Use SEARCH/REPLACE blocks") from None
        self.lines = self.source.lines
        self.step = indent_step(self.source.text)

    def result(self) -> Source:
        for node, gone in self.shadowed.items():
            rest = type(node)(**{**vars(node), "names": [alias for alias in node.names if alias not in gone]})
            self._replace(
                span(node), [f"{indent_of(self.lines[node.lineno - 1])}{ast.unparse(rest)}"] if rest.names else []
            )
        newline, merged, done = self.source.newline, list[str](), 0
        for start, stop, lines in sorted([*self.edits, *self.gaps], key=lambda edit: edit[:2]):
            if start < done:
                raise Rejected("the reply defines the same name twice. Give each definition once")
            merged += self.lines[done:start]
            if merged and not merged[-1].endswith(("\n", "\r")):
                merged[-1] += newline
            merged += [line.rstrip("\r\n") + newline for line in lines]
            done = stop
        return self.source.with_text("".join(merged + self.lines[done:]))

    def block(self, old: list[ast.stmt], new: list[ast.stmt], parent: ast.Module | ast.ClassDef | ast.If) -> None:
        if old and not isinstance(parent, ast.Module) and self._shares_a_line(old[0]):
            raise Rejected("a class or block on one line cannot be merged. Use SEARCH/REPLACE blocks")
        indent = indent_of(self.lines[span(old[0]).start - 1]) if old else ""
        anchor: ast.stmt | None = None
        waiting: list[ast.stmt] = []
        versions = twins.unnamed(old, new)
        for node in new:
            if _is_filler(node) or (outline.is_overload(node) and node is not _same_name(new, node)[0]):
                continue
            if _is_text(node) and node is new[0] and not isinstance(parent, ast.If):
                self._set_docstring(parent, node, indent)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(self._above_its_users(old, new[new.index(node) :], versions), old, node, indent)
            elif outline.is_overload(node):
                waiting += self._set_overloads(old, _same_name(new, node), indent)
            elif (twin := self._twin(old, node) if bound_name(node) else versions.get(node)) is None:
                if outline.is_import(node):
                    self._insert(self._after_imports(old), [node], indent, before=1)
                else:
                    waiting.append(node)
            else:
                self._update(twin, node)
                if not outline.is_import(twin):
                    anchor = next(outer for outer in old if twin.lineno in span(outer))
                    self._insert_before(next(iter(_same_name(old, anchor)), anchor), waiting, indent)
                    waiting = []
        anchor = next((node for node in old if bound_name(node) == self.after.rpartition(".")[2]), anchor)
        if anchor is None and isinstance(parent, ast.Module):
            waiting = self._place_constants(old, waiting)
        self._append(old, anchor, waiting, indent)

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
            if inner and (twins := [self._twin(outline.inner_scopes(host), each) for each in inner])[0]:
                for old, new in zip(filter(None, twins), inner, strict=False):
                    self._update(old, new)
                return True
            if _same_name(self.snippet.body, host) or (node.name != name and _same_name(self.module.body, node)):
                continue
            if twin := self._twin(outline.inner_scopes(host), node):
                self._update(twin, node)
                return True
            if node.name == name and not self._shares_a_line(host.body[0]):
                code = host.body[bool(outline.docstring(host)) :] or host.body
                user = next((each for each in code if name in ast.unparse(each)), code[-1])
                self._insert_before(user, [node], indent_of(self.lines[span(user).start - 1]))
                return True
        return False

    def _twin(self, old: list[ast.stmt], node: ast.stmt) -> ast.stmt | None:
        """The statement of the file that the named `node` is a version of."""
        named = _same_name(old, node) or _same_name(list(outline.statements(old)), node)
        same = [twin for twin in named if ast.dump(twin) == ast.dump(node)]
        if len(named) > 1 and not same:
            raise Rejected(f"the file has `{bound_name(node)}` {len(named)} times. Use SEARCH/REPLACE blocks")
        return next(iter(same or named), None)

    def _above_its_users(
        self, old: list[ast.stmt], following: list[ast.stmt], versions: dict[ast.stmt, ast.stmt]
    ) -> list[ast.stmt]:
        """The statements before the first that the reply has below an import, or that new code is to follow."""
        names = {*map(bound_name, following), self.after.rpartition(".")[2]} - {None}
        imported = {alias.asname or alias.name.partition(".")[0] for alias in getattr(following[0], "names", ())}
        touched = [versions.get(node) for node in following if not outline.is_import(node)]
        touched += (node for node in old if not imported.isdisjoint(outline.names_in(node)))
        first = (
            n for n, node in enumerate(old) if node in touched or names & {*map(bound_name, outline.statements([node]))}
        )
        return old[: next(first, len(old))]

    def _update(self, old: ast.stmt, new: ast.stmt) -> None:
        indent = indent_of(self.lines[span(old).start - 1])
        if isinstance(old, ast.If) and isinstance(new, ast.If) and _adds_imports_to(old, new):
            self.block(old.body, new.body, old)
        elif isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and not self._is_bare(old):
            self._update_header(old, new, indent)
            self.block(old.body, new.body, old)
        elif _is_stub(new) and not _is_stub(old):
            return
        elif (
            ast.dump(old) != ast.dump(new)
            or self._comments(old, new)
            or (self.literal and not self._shares_a_line(old))
        ):
            if self._shares_a_line(old):
                raise Rejected("statements that share a line cannot be merged. Use SEARCH/REPLACE blocks")
            self._replace(span(old), self._keeping_docstring(old, new, indent))
        self._update_comments_above(old, new, indent)

    def _update_comments_above(self, old: ast.stmt, new: ast.stmt, indent: str) -> None:
        """A reply is seldom shown those, so it replaces them only by a version of them."""
        ours = range(_above_comments(self.lines, span(old).start) + 1, span(old).start)
        theirs = range(self.snippet.with_comments(new).start, span(new).start)
        lines = self.snippet.render(theirs, indent, self.step) if theirs else []
        before, after = ("".join(map(str.strip, each)) for each in (self.lines[ours.start - 1 : ours.stop - 1], lines))
        reworded = before and SequenceMatcher(None, before, after).ratio() > 0.5
        if before != after and (reworded or (self.literal and after and not before)):
            self._replace(ours, lines)

    def _update_header(self, old: ast.ClassDef, new: ast.ClassDef, indent: str) -> None:
        """A reply may shorten `class A(B):` to `class A:` and drop the decorators, and means no change by it."""
        if new.decorator_list and _dumps(new.decorator_list) != _dumps(old.decorator_list):
            decorators = self.snippet.render(range(span(new).start, new.lineno), indent, self.step)
            self._replace(range(span(old).start, old.lineno), decorators)
        elif old.decorator_list and not new.decorator_list:
            self._drop_decorators(old)
        bases = [*new.bases, *new.keywords]
        if bases and _dumps(bases) != _dumps([*old.bases, *old.keywords]):
            self._replace(
                _header(old, self.lines), self.snippet.render(_header(new, self.snippet.lines), indent, self.step)
            )

    def _drop_decorators(self, old: ast.ClassDef) -> None:
        for decorator in old.decorator_list:
            if self.intent.removes([ast.unparse(decorator).partition("(")[0].rpartition(".")[2]]):
                self._replace(range(decorator.lineno, (decorator.end_lineno or 0) + 1), [])

    def _keeping_docstring(self, old: ast.stmt, new: ast.stmt, indent: str) -> list[str]:
        lines = self.snippet.moved(new, span(new), indent, self.step)
        kept = docstring(old)
        if kept and isinstance(new, Scope) and not docstring(new) and not self._shares_a_line(kept):
            at = _header(new, self.snippet.lines).stop - span(new).start
            if at < len(lines):
                lines[at:at] = self.lines[kept.lineno - 1 : span(kept).stop - 1]
        return lines

    def _set_docstring(self, parent: ast.Module | ast.ClassDef, new: ast.stmt, indent: str) -> None:
        if old := docstring(parent):
            self._update(old, new)
        elif isinstance(parent, ast.ClassDef):
            self._insert(_header(parent, self.lines).stop - 1, [new], indent, after=1)
        else:
            at = next((n for n, line in enumerate(self.lines) if not is_comment(line)), len(self.lines))
            self._insert(at, [new], indent, after=1)

    def _set_overloads(self, old: list[ast.stmt], group: list[ast.stmt], indent: str) -> list[ast.stmt]:
        """Overloads have no names of their own, so they are replaced together. Returns those that are new."""
        if not (existing := _same_name(old, group[0])):
            return group
        if _dumps(existing) != _dumps(group):
            numbers = range(span(existing[0]).start, span(existing[-1]).stop)
            self._replace(numbers, self._rendered(group, indent))
        return []

    def _add_import(
        self, above: list[ast.stmt], old: list[ast.stmt], node: ast.Import | ast.ImportFrom, indent: str
    ) -> None:
        """It goes after the imports of `above`, which are the first of `old`."""
        present = {entry for other in old for entry in _imported(other)}
        missing = [alias for alias, entry in zip(node.names, _imported(node), strict=True) if entry not in present]
        if not missing:
            same = [other for other in old if ast.dump(other) == ast.dump(node)]
            if len(same) == 1:
                self._update(same[0], node)
            return
        self._drop_shadowed(old, {alias.asname or alias.name for alias in missing})
        line = ast.Import(missing) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, missing, node.level)
        future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        at = self._after_imports(old[: 1 if old and _is_text(old[0]) else 0] if future else above, plain=True)
        comment = re.search(r"\s+#.*", self.snippet.lines[node.lineno - 1])
        lines = [f"{indent}{ast.unparse(line)}{comment[0] if comment else ''}\n"]
        if not any(map(outline.is_import, old)) and not any(edit[0] == at for edit in self.edits):
            lines[:0] = ["\n"] * bool(at)
            self.gaps += [(at, at, ["\n", "\n"])] if "".join(self.lines[at : at + 1]).strip() else []
        self.edits.append((at, at, lines))

    def _drop_shadowed(self, old: list[ast.stmt], names: set[str]) -> None:
        """A name that the reply imports from elsewhere is no longer imported from its old place."""
        repeated = {entry for node in self.snippet.body for entry in _imported(node)}
        for node in (each for each in old if isinstance(each, ast.Import | ast.ImportFrom)):
            pairs = zip(node.names, _imported(node), strict=True)
            gone = [
                alias
                for alias, entry in pairs
                if (alias.asname or alias.name) in names - {"*"} and entry not in repeated
            ]
            if gone and not self._shares_a_line(node):
                self.shadowed.setdefault(node, []).extend(gone)

    def _after_imports(self, old: list[ast.stmt], *, plain: bool = False) -> int:
        """The line after the leading docstring and imports. `plain` stops before a block of imports."""
        at = None
        for node in old:
            if isinstance(node, Scope):
                break
            imports = outline.is_import(node) and not (plain and isinstance(node, ast.If))
            if imports or (node is old[0] and _is_text(node)):
                at = span(node).stop - 1
        if at is None:
            at = next((n for n, line in enumerate(self.lines) if not line.startswith("#")), len(self.lines))
            first = (old or self.module.body)[:1]
            at = min(at, _above_comments(self.lines, span(first[0]).start) or at) if first else at
        return at

    def _place_constants(self, old: list[ast.stmt], nodes: list[ast.stmt]) -> list[ast.stmt]:
        """Put leading assignments that need no definition above the first one. Returns the other nodes."""
        first = next((node for node in old if isinstance(node, Scope)), None)
        later = {bound_name(node) for node in old if first and node.lineno >= first.lineno}
        count = 0
        for node in nodes:
            used = outline.names_in(node)
            if first is None or isinstance(node, Scope) or not bound_name(node) or used & later:
                break
            count += 1
        if first:
            self._insert_before(first, nodes[:count], "")
        return nodes[count:]

    def _insert_before(self, anchor: ast.stmt, nodes: list[ast.stmt], indent: str) -> None:
        if nodes:
            at = _above_comments(self.lines, span(anchor).start)
            self._insert(at, nodes, indent, after=_gap(nodes[-1], anchor, indent))

    def _append(self, old: list[ast.stmt], anchor: ast.stmt | None, nodes: list[ast.stmt], indent: str) -> None:
        last = anchor or next((node for node in reversed(old) if not is_main_guard(node)), None)
        if nodes and last is None and old:
            self._insert_before(old[0], nodes, indent)
        elif nodes:
            # A property's setter follows its getter, and must not be cut off from it.
            last = next(
                (node for node in reversed(old) if last and bound_name(node) and bound_name(node) == bound_name(last)),
                last,
            )
            at = _below_comments(self.lines, last) if last else len(self.lines)
            self._insert(at, nodes, indent, before=_gap(last, nodes[0], indent) if last or self.edits else 0)

    def _insert(self, at: int, nodes: list[ast.stmt], indent: str, before: int = 0, after: int = 0) -> None:
        self.edits.append((at, at, ["\n"] * before + self._rendered(nodes, indent) + ["\n"] * after))

    def _replace(self, numbers: range, lines: list[str]) -> None:
        self.edits.append((numbers.start - 1, numbers.stop - 1, lines))

    def _rendered(self, nodes: list[ast.stmt], indent: str) -> list[str]:
        lines: list[str] = []
        for previous, node in zip([None, *nodes], nodes, strict=False):
            lines += ["\n"] * (_gap(previous, node, indent) if previous else 0)
            lines += self.snippet.moved(node, self.snippet.with_comments(node), indent, self.step)
        return lines

    def _comments(self, old: ast.stmt, new: ast.stmt) -> bool:
        """Whether the reply's copy of unchanged code brings a comment, or drops one that was meant to go."""
        written = {self.snippet.lines[number - 1].partition("#")[2].strip() for number in span(new)}
        original = [self.lines[number - 1] for number in span(old)]
        dropped = (line for line in original if line.partition("#")[2].strip() not in {"", *written})
        return any(comment not in "".join(original) for comment in written) or any(
            self.intent.blames(line) or self.intent.removes(["comment", *re.findall(r"\w{4,}", line.partition("#")[2])])
            for line in dropped
        )

    def _shares_a_line(self, node: ast.stmt) -> bool:
        first, last = (self.lines[number - 1].encode(errors="replace") for number in (node.lineno, span(node)[-1]))
        rest = last[node.end_col_offset :].strip()
        return bool(first[: node.col_offset].strip()) or bool(rest.strip(b";") and not rest.startswith(b"#"))

    def _is_bare(self, node: ast.ClassDef) -> bool:
        return all(map(_is_filler, node.body))


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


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


def _imported(node: ast.stmt) -> Iterator[tuple[object, ...]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        origin = (node.module, node.level) if isinstance(node, ast.ImportFrom) else None
        yield from ((origin, alias.name, alias.asname) for alias in node.names)


def _header(node: Scope, lines: list[str]) -> range:
    """The lines from `def` or `class` to its colon."""
    stop = max(span(node.body[0]).start, node.lineno + 1)
    if lines[node.body[0].lineno - 1].encode(errors="replace")[: node.body[0].col_offset].strip():
        return range(node.lineno, span(node).stop)  # the body is on the header's line
    while not lines[stop - 2].strip() or is_comment(lines[stop - 2]):
        stop -= 1
    return range(node.lineno, stop)


def _above_comments(lines: list[str], number: int) -> int:
    """The index of line `number`, or of the first of the comments directly above it."""
    at = number - 1
    while at and is_comment(lines[at - 1]) and not (at <= 2 and lines[at - 1].startswith(("#!", "# -*-", "# coding"))):
        at -= 1
    return at


def _below_comments(lines: list[str], node: ast.stmt) -> int:
    """The index of the line after `node`, and after the comments that are indented into its body."""
    at = span(node).stop - 1
    for index in range(at, len(lines)):
        if is_comment(lines[index]) and len(indent_of(lines[index])) > node.col_offset:
            at = index + 1
        elif lines[index].strip():
            break
    return at


def _gap(above: ast.stmt | None, below: ast.stmt, indent: str) -> int:
    if above and _is_stub(above) and _is_stub(below) and above.lineno == above.end_lineno:
        return 0  # as in a .pyi
    if isinstance(above, Scope) or isinstance(below, Scope) or is_main_guard(below):
        return 1 if indent else 2
    return 0 if above and bound_name(above) else 1


def _dumps(nodes: Sequence[ast.AST]) -> str:
    return "".join(map(ast.dump, nodes))


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _is_filler(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and ast.unparse(node) == "...")


def _is_stub(node: ast.stmt) -> bool:
    """`def f(): ...` in a reply stands for the function as it is."""
    return (
        isinstance(node, Function)
        and ast.unparse(node.body[-1]) == "..."
        and len(node.body) <= 1 + bool(docstring(node))
    )
