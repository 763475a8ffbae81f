"""Code that an edit left out, as against code that it replaced. The code decides that, whatever a comment says."""

import ast
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from loopdev.errors import WrongForm
from loopdev.languages.intent import Intent
from loopdev.languages.python.syntax import outline
from loopdev.workspace.source import split_lines

SIMILAR = 0.6
_CHECK_WORDS = ("check", "validation", "guard", "raise", "error", "exception", "refuse", "reject", "assertion")
_SYNTAX = {*keyword.kwlist} - {"None", "True", "False", "raise", "assert", "with"}
_HOW = "Write it out in full. If it is meant to go, delete it with a SEARCH/REPLACE block, and put no comment there"


@dataclass(frozen=True)
class _Statement:
    """Of a compound one, `text` is its header. `guards` are the headers around it."""

    node: ast.stmt
    text: str
    guards: tuple[ast.stmt, ...]

    @property
    def is_check(self) -> bool:
        return isinstance(self.node, ast.Raise | ast.Assert)

    @property
    def is_call(self) -> bool:
        return isinstance(self.node, ast.Expr)


def check(before: str, after: str, intent: Intent, *, explicit: bool) -> None:
    """Raises Rejected. An `explicit` edit quotes what it deletes, and fails only where a comment takes its place."""
    old, new = _functions(before), _functions(after)
    original = old if intent.original is None else _functions(intent.original)
    moved = _placed(after) - _placed(before)
    for key in (each for each in old if each in new and each in original):
        if ast.dump(old[key]) != ast.dump(new[key]):
            rewrite = _Rewrite(old[key], new[key], original[key], before, after, intent, explicit)
            if lost := [] if explicit else rewrite.lost_decorators():
                raise WrongForm(f"it leaves out `@{lost[0]}` of {key[0]}. {_HOW}")
            for statement, stand_in in rewrite.lost_statements():
                if all(text != statement.text for _, text in moved) and not rewrite.is_meant(statement):
                    code = " ".join((*map(_header, statement.guards[-1:]), statement.text))[:200]
                    what = f"`{stand_in}` stands in for" if stand_in else "it leaves out"
                    raise WrongForm(f"{what} `{code}` of {key[0]}. {_HOW}")


@dataclass(frozen=True)
class _Rewrite:
    """One definition before and after the edit, and as the run found it."""

    old: outline.Scope
    new: outline.Scope
    original: outline.Scope
    before: str
    after: str
    intent: Intent
    explicit: bool

    def lost_decorators(self) -> list[str]:
        old, new, original = (
            {_callee(d): d for d in each.decorator_list} for each in (self.old, self.new, self.original)
        )
        return [
            ast.unparse(old[name])
            for name in old
            if name in original
            and not any(name in other or other in name for other in new)
            and not self.intent.removes([name, *name.split("_"), "decorator"])
            and not self.intent.blames(f"@{ast.unparse(old[name])}")
        ]

    def lost_statements(self) -> Iterator[tuple[_Statement, str]]:
        """Each with the comment or the `...` that is in its place, if there is one."""
        if isinstance(self.old, ast.ClassDef) or outline.is_unwritten(self.old):
            return
        old, new = list(_flat(self.old.body)), list(_flat(self.new.body))
        protected, kept = {each.text for each in _flat(self.original.body)}, Counter(each.text for each in new)
        added = (each.node for each in new if each.text not in {before.text for before in old})
        reassigned = {_target(node) for node in added if not isinstance(node, ast.AugAssign)} - {""}
        fewer = Counter(each.text for each in old) - kept
        matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new], autojunk=False)
        for tag, start, stop, first, last in matcher.get_opcodes():
            lost, fresh = _unpaired(old[start:stop], new[first:last]) if tag != "equal" else ([], [])
            stand_in = self._stand_in(new, first, last) if lost else ""
            written = {word for each in new[first:last] for word in _words(each)}
            for statement in lost if stand_in or not self.explicit else ():
                absorbed = all(
                    any(each.startswith(word) for each in written) for word in _words(statement, guards=True)
                )
                replaced = (
                    absorbed
                    or _target(statement.node) in reassigned
                    or any(_can_replace(each, statement, strictly=bool(stand_in)) for each in fresh)
                )
                if statement.text in protected and fewer[statement.text] and self._matters(statement) and not replaced:
                    yield statement, stand_in

    def is_meant(self, statement: _Statement) -> bool:
        lines = split_lines(self.before)
        if any(self.intent.blames(lines[node.lineno - 1]) for node in (statement.node, *statement.guards[-1:])):
            return True
        # A word that the new code has too, such as a parameter, does not single this statement out.
        still = {part for each in _flat(self.new.body) for word in _words(each) for part in _parts(word)}
        own = {part for word in _words(statement, guards=True) for part in _parts(word)} - still - {self.old.name}
        return self.intent.removes([*own, *(_CHECK_WORDS if statement.is_check else ())])

    def _matters(self, statement: _Statement) -> bool:
        """Whether it does more than serve a local name that is gone."""
        match statement.node:
            case ast.Raise():
                return "NotImplementedError" not in statement.text
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                return not all(map(self._is_gone, targets))
            case ast.AugAssign(target=target) | ast.AnnAssign(target=target):
                return not self._is_gone(target)
            case ast.Expr(value=ast.Call(func=target)):
                return not self._is_gone(target)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                return name in self._names_now
        inner = any(isinstance(guard, outline.Scope) for guard in statement.guards)
        return isinstance(statement.node, ast.Assert | ast.With | ast.AsyncWith | ast.Expr | ast.Return) and not inner

    def _is_gone(self, target: ast.expr) -> bool:
        while isinstance(target, ast.Attribute | ast.Subscript | ast.Starred):
            target = target.value
        if isinstance(target, ast.Tuple | ast.List):
            return all(map(self._is_gone, target.elts))
        return isinstance(target, ast.Name) and target.id in self._locals and target.id not in self._names_now

    @cached_property
    def _locals(self) -> set[str]:
        nodes = list(ast.walk(self.old))
        outer = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)} - outer

    @cached_property
    def _names_now(self) -> set[str]:
        return outline.names_in(self.new)

    def _stand_in(self, new: list[_Statement], first: int, last: int) -> str:
        """A new line among `new[first:last]` that does nothing."""
        lines, known = split_lines(self.after), {line.strip() for line in split_lines(self.before)}
        doc = outline.docstring(self.new)
        start = new[first - 1].node.lineno if first else outline.span(doc)[-1] if doc else self.new.lineno
        stop = new[last].node.lineno - 1 if last < len(new) else outline.span(self.new)[-1]
        while last == len(new) and stop < len(lines) and re.match(r"\s+#", lines[stop]):
            stop += 1
        idle = (line.strip() for line in lines[start:stop] if re.match(r"\s*(?:#|(?:\.\.\.|pass)\s*(?:#|$))", line))
        return next((line for line in idle if line not in known), "")


def _functions(text: str) -> dict[tuple[str, str], outline.Scope]:
    """By name, and by what tells a property's setter from its getter."""
    found = {}
    for each in outline.definitions(text):
        if isinstance(node := each.node, outline.Scope) and not outline.is_overload(node):
            found[each.name, outline.variant(node)] = node
    return found


def _flat(body: Iterable[ast.AST], guards: tuple[ast.stmt, ...] = ()) -> Iterator[_Statement]:
    for node in body:
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            yield from _flat(node.body, guards)
        elif isinstance(node, ast.stmt) and not outline.is_no_op(node):
            yield _Statement(node, _header(node), guards)
            yield from _flat(ast.iter_child_nodes(node), (*guards, node))


def _header(node: ast.stmt) -> str:
    return next(line for line in ast.unparse(node).splitlines() if not line.startswith("@"))


def _placed(text: str) -> set[tuple[str, str]]:
    """Each statement with its function, so that one which has moved to another can be told."""
    functions = ((name, node) for (name, _), node in _functions(text).items() if isinstance(node, outline.Function))
    return {(name, each.text) for name, node in functions for each in _flat(node.body)}


def _unpaired(old: list[_Statement], new: list[_Statement]) -> tuple[list[_Statement], list[_Statement]]:
    """What is left of each once every new statement is paired with the old one that it is a version of."""
    lost, fresh = list(old), list(new)
    pairs = (
        (SequenceMatcher(None, a.text, b.text).ratio(), a, b) for a in old for b in new if type(a.node) is type(b.node)
    )
    for likeness, before, after in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness >= SIMILAR and before in lost and after in fresh:
            lost.remove(before)
            fresh.remove(after)
    return lost, fresh


def _can_replace(new: _Statement, old: _Statement, *, strictly: bool) -> bool:
    if old.is_check:
        return new.is_check or (new.is_call and not strictly)
    return not strictly or type(new.node) is type(old.node)


def _words(statement: _Statement, *, guards: bool = False) -> set[str]:
    """Its names and values."""
    headers = map(_header, statement.guards[-1:] if guards else ())
    return set(re.findall(r"\w+", " ".join((statement.text, *headers)))) - _SYNTAX


def _target(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return ast.unparse(target)
    return ""


def _parts(word: str) -> set[str]:
    return {word, *word.split("_")}


def _callee(decorator: ast.expr) -> str:
    return ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator).rpartition(".")[2]
