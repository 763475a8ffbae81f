"""Merging a reply into a file by name. What the reply leaves out stays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from loopdev.errors import Rejected, WrongForm
from loopdev.languages.interface import Code
from loopdev.languages.treesitter import nodes
from loopdev.languages.treesitter.outline import Item
from loopdev.workspace.source import indent_of

if TYPE_CHECKING:
    from tree_sitter import Node

    from loopdev.languages.treesitter.language import TreeLanguage

SIMILAR = 0.7  # a statement with no name replaces one that it resembles this much

Key = tuple[str, ...]


@dataclass
class Merge:
    """Each edit parses `text` again, so no position is ever stale."""

    language: "TreeLanguage"
    text: str
    newline: str
    code: Code

    def take(self, block: str) -> None:
        reply = self.language.items(block := self._parsable(block))
        top = [item for item in reply if not item.parent]
        for item in top:
            if self.language.is_import(item.node):
                self.text = self.language.with_import(self.text, item.node, self.newline)
        others = [item for item in top if not self.language.is_import(item.node)]
        homes = {item.key: self._home_of(item, reply) for item in others}
        for home in dict.fromkeys(homes.values()):
            self._take_all([item for item in others if homes[item.key] == home], home, reply, block)

    def _parsable(self, block: str) -> str:
        """A method may come without the class around it."""
        if not (broken := nodes.errors(self.language.parse(block))):
            return block
        owner = self.code.definition.rpartition(".")[0]
        if owner and not self.language.parse(wrapped := self.language.in_owner(block, owner)).has_error:
            return wrapped
        raise Rejected(self.language.syntax_error(block, broken[0]))

    def _home_of(self, item: Item, reply: Sequence[Item]) -> Key:
        """The top of the file, unless the item is the member that was asked for, or belongs with the inline tests."""
        old = self.language.items(self.text)
        owner, _, member = self.code.definition.rpartition(".")
        if owner and item.name == member and all(each.name != self.code.definition for each in reply):
            existing = [each.parent for each in old if each.name == self.code.definition and each.parent]
            if homes := existing or [each for each in old if each.name == owner and each.members]:
                return min(homes, key=lambda each: len(each.key[-1])).key
        if item.head and item.head.is_test and item.is_for_tests and all(each.key != item.key for each in old):
            return next((each.key for each in old if each.members and each.is_for_tests), ())
        return ()

    def _take_all(self, new: Sequence[Item], home: Key, reply: Sequence[Item], block: str) -> None:
        for position, item in enumerate(new):
            twins = [each for each in new if each.key == item.key]
            old = [each for each in self._children(home) if each.key[-1] == item.key[-1]]
            if not item.head:
                old = [] if old else self._resembling(item, new, home)
                if any(each.key[-1] == item.key[-1] for each in self._children(home)):
                    continue
            if item.members and old and all(each.members for each in old):
                self._take_members(item, old, reply, block)
            elif len(old) > len(twins) and len(old) > 1:
                raise WrongForm(f"the file has {len(old)} of {item.name}, so it is not clear which. Use SEARCH/REPLACE")
            elif (index := twins.index(item)) < len(old):
                self._replace(old[index], item, block)
            else:
                self._add(item, new[position + 1 :], home, block)

    def _take_members(self, new: Item, old: Sequence[Item], reply: Sequence[Item], block: str) -> None:
        assert new.members and old[0].members
        before, after = (self._opening(each) for each in (old[0], new))
        plain = nodes.tokens(self.language.parse(self.language.in_owner("", new.path[-1])))[:-1]
        words = nodes.tokens(self.language.parse(after))
        if len(old) == 1 and words not in (plain, nodes.tokens(self.language.parse(before))):
            start = old[0].node.start_byte
            self._splice(start, old[0].members.start_byte + 1, self._as_visible(before, after))
        self._take_all([each for each in reply if each.parent == new], old[0].key, reply, block)

    def _opening(self, item: Item) -> str:
        assert item.members
        return nodes.decoded((item.node.text or b"")[: item.members.start_byte + 1 - item.node.start_byte])

    def _children(self, home: Key) -> list[Item]:
        return [each for each in self.language.items(self.text) if each.key[:-1] == home]

    def _resembling(self, item: Item, new: Sequence[Item], home: Key) -> list[Item]:
        repeated = {each.meaning for each in new}
        loose = [each for each in self._children(home) if not (each.head or self.language.is_import(each.node))]
        ratios = {
            SequenceMatcher(None, each.meaning.split(), item.meaning.split()).ratio(): each
            for each in loose
            if each.meaning not in repeated and each.node.type == item.node.type
        }
        return [ratios[best]] if (best := max(ratios, default=0)) >= SIMILAR else []

    def _replace(self, old: Item, new: Item, block: str) -> None:
        """The old comments and attributes stay where the reply has none of that sort."""
        if (old.meaning, _comments(old.node)) == (new.meaning, _comments(new.node)) and not new.docstring_lines:
            return
        indent, above = self._indent_at(old.node), list[str]()
        for is_wanted in (nodes.is_comment, lambda node: not nodes.is_comment(node)):
            theirs = [_moved(block, each, each, indent) for each in new.above if is_wanted(each)]
            above += theirs or [nodes.text_of(each).rstrip("\r\n") for each in old.above if is_wanted(each)]
        code = self._as_visible(nodes.text_of(old.node), _moved(block, new.node, new.last, indent))
        self._splice(old.first.start_byte, _end(old.last), f"\n{indent}".join((*above, code)))

    def _as_visible(self, old: str, new: str) -> str:
        """A reply that forgets `export` or `pub` does not mean to hide the definition."""
        was, now = (re.match(self.language.visibility, each) for each in (old, new))
        return was[0] + new if was and not now else new

    def _add(self, item: Item, later: Sequence[Item], home: Key, block: str) -> None:
        """After the definition that the plan names, else before what the reply puts after it, else at the end."""
        siblings = self._children(home)
        is_asked = self.code.definition.rpartition(".")[2] == item.path[-1]
        named = [
            each
            for each in siblings
            if is_asked and self.code.after and each.path[-1] == self.code.after.rpartition(".")[2]
        ]
        following = [each for wanted in later for each in siblings if each.head and each.key[-1] == wanted.key[-1]]
        ending = [each for each in siblings if self.language.stays_last(each) and not self.language.stays_last(item)]
        if not named and (anchors := following or ending):
            indent = self._indent_at(anchors[0].node)
            start = anchors[0].first.start_byte
            self._splice(start, start, f"{_moved(block, item.first, item.last, indent)}\n\n{indent}")
        elif anchor := next(reversed(named or siblings), None):
            indent, end = self._indent_at(anchor.node), _end(anchor.last)
            self._splice(end, end, f"\n\n{indent}{_moved(block, item.first, item.last, indent)}")
        elif owner := next(
            (each for each in self.language.items(self.text) if each.key == home and each.members), None
        ):
            assert owner.members
            outer, end = self._indent_at(owner.node), owner.members.end_byte - 1
            start = len(nodes.encoded(self.text)[:end].rstrip())
            inner = outer + self.language.indent
            self._splice(start, end, f"\n{inner}{_moved(block, item.first, item.last, inner)}\n{outer}")
        else:
            end = len(nodes.encoded(self.text))
            self._splice(end, end, f"\n{_moved(block, item.first, item.last, '')}\n")

    def _indent_at(self, node: "Node") -> str:
        return _indent_at(self.text, node)

    def _splice(self, start: int, end: int, code: str) -> None:
        self.text = spliced(self.text, start, end, re.sub(r"\r?\n", self.newline, code))


def spliced(text: str, start: int, end: int, code: str) -> str:
    """`start` and `end` count bytes, as a node's do."""
    data = nodes.encoded(text)
    return nodes.decoded(data[:start]) + code + nodes.decoded(data[end:])


def removed(text: str, item: Item) -> str:
    """Without the item's lines, and without the empty lines that it would leave doubled."""
    data = nodes.encoded(text)
    before, after = data[: item.first.start_byte].rstrip(b" \t"), data[_end(item.last) :]
    after = re.sub(rb"\A[ \t]*\r?\n", b"", after) if before.endswith(b"\n") or not before else after
    if re.match(rb"\s*(\}|\Z)", after):
        before = re.sub(rb"(\r?\n)\s+\Z", rb"\1", before)
    elif re.search(rb"(\A|\n\s*\n|\{\r?\n)\Z", before):
        after = re.sub(rb"\A(?:[ \t]*\r?\n)+", b"", after)
    return nodes.decoded(before + after)


def _end(node: "Node") -> int:
    return node.start_byte + len((node.text or b"").rstrip(b"\r\n"))


def _comments(node: "Node") -> list[str]:
    return [nodes.text_of(each).strip() for each in nodes.walk(node) if nodes.is_comment(each)]


def _indent_at(text: str, node: "Node") -> str:
    return indent_of(nodes.decoded(nodes.encoded(text)[: node.start_byte].rpartition(b"\n")[2]))


def _moved(text: str, first: "Node", last: "Node", indent: str) -> str:
    """The code from `first` to `last`, to start where `indent` ends. A line inside a string stays as it is."""
    code, was = nodes.decoded(nodes.encoded(text)[first.start_byte : _end(last)]), _indent_at(text, first)
    inside, node = set[int](), first
    while node.start_byte <= last.start_byte:
        for string in filter(nodes.is_string, nodes.walk(node)):
            inside.update(range(string.start_point.row + 1, string.end_point.row + 1))
        if not node.next_sibling:
            break
        node = node.next_sibling
    head, *rest = code.split("\n")
    rows = enumerate(rest, first.start_point.row + 1)
    return "\n".join(
        (head, *(line if row in inside or not line.strip() else indent + line.removeprefix(was) for row, line in rows))
    )
