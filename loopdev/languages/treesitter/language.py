"""A language that tree-sitter parses. A subclass says which nodes define what, and gets outlines and merging."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from loopdev.errors import Rejected, WrongForm
from loopdev.languages.change import Reviewer
from loopdev.languages.intent import Intent
from loopdev.languages.interface import Code, Language, Mutant, TestFunction
from loopdev.languages.treesitter import merge, nodes, outline
from loopdev.languages.treesitter.outline import Head, Item
from loopdev.workspace.source import Source

if TYPE_CHECKING:
    from tree_sitter import Node

_ELISION = re.compile(
    r"(?i)^\W*(?:\.\.\.|…)\W*$|\b(?:rest of|remaining|existing|other|previous) (?:the )?(?:code|function|method|logic|"
    r"implementation|fields|tests)s?\b.{0,20}(?:\.\.\.|unchanged|same|here)|\.\.\. ?(?:rest|existing|unchanged|same)"
)
_SWAPS = {"==": "!=", "===": "!==", "<": "<=", ">": ">=", "+": "-", "*": "/", "&&": "||"}
_SWAPS |= {after: before for before, after in _SWAPS.items()}


class TreeLanguage(Language, ABC):
    has_outlines = True
    indent = "    "  # of a first member, where the file shows none
    visibility = r"(?!)"  # what a definition starts with if other files may use it
    assertion = r"(?i)assert"  # what is found in a test that can fail
    function_types: Collection[str] = ()  # of the nodes that have code which runs when it is called
    block_types: Collection[str] = ()  # of those whose children are statements
    rules_package: str  # holds security.py, integrity.py, swallowed.py and dependencies.py, loaded when a check runs

    @abstractmethod
    def grammar(self) -> object:
        """What the grammar's package gives as its `language()`."""

    @abstractmethod
    def describe(self, node: "Node", above: tuple["Node", ...]) -> Head | None:
        """What a child of the file, or of a Head's `members`, defines. `above` are its comments and attributes."""

    @abstractmethod
    def is_import(self, node: "Node") -> bool: ...

    def with_import(self, text: str, wanted: "Node", newline: str) -> str:
        """`text` with a reply's import, after its others. A subclass may join it to one of the same module."""
        items = [each for each in self.items(text) if not each.parent]
        imports = [each for each in items if self.is_import(each.node)]
        if any(nodes.tokens(each.node) == nodes.tokens(wanted) for each in imports):
            return text
        line = re.sub(r"\r?\n", newline, nodes.text_of(wanted))
        if imports:
            return merge.spliced(text, imports[-1].node.end_byte, imports[-1].node.end_byte, newline + line)
        start = next((each.first.start_byte for each in items if not self.stays_first(each)), len(nodes.encoded(text)))
        return merge.spliced(text, start, start, line + 2 * newline)

    def in_owner(self, code: str, owner: str) -> str:
        """`code` as the members of a class of that name."""
        return code

    def stays_first(self, item: Item) -> bool:
        """Whether imports come after it."""
        return False

    def stays_last(self, item: Item) -> bool:
        """Whether a new definition comes before it."""
        return item.is_for_tests and not item.parent

    def acts_unasked(self, item: Item) -> bool:
        """Whether a definition among tests takes effect by its name alone."""
        return False

    # Parsing.

    def parse(self, text: str) -> "Node":
        return _parsed(self, text)[0]

    def items(self, text: str) -> Sequence[Item]:
        return _parsed(self, text)[1]

    def syntax_error(self, text: str, place: "Node") -> str:
        line = "".join(text.split("\n")[place.start_point.row : place.start_point.row + 1]).strip()[:120]
        lacks = f", where `{place.type}` is missing" if place.is_missing else ""
        return f"it is not valid {self.name} at line {nodes.line_of(place)}{lacks}: {line}"

    # Outlines.

    def definitions(self, text: str) -> Sequence[Item]:
        return [each for each in self.items(text) if each.head]

    def skeleton(self, text: str, name: str = "") -> str:
        wanted = (each for each in self.definitions(text) if not name or f"{each.name}.".startswith(f"{name}."))
        return "\n".join("    " * (len(each.path) - 1) + _signature(each) for each in wanted)

    def imports(self, text: str) -> str:
        top = (each for each in self.items(text) if not each.parent)
        return "\n".join(
            nodes.text_of(each.node) for each in top if self.stays_first(each) or self.is_import(each.node)
        )

    def passages(self, text: str) -> Iterable[tuple[str, str]]:
        """A class is only its opening, since its members follow."""
        for each in self.definitions(text):
            if not each.is_for_tests:
                code = _signature(each) if each.members else nodes.text_of(each.node)
                yield each.name, "\n".join((*map(nodes.text_of, each.above), code))

    def names_used(self, code: str, owner: str) -> set[str]:
        words = set(re.findall(r"\w+", code))
        return {*words, *(f"{owner}.{word}" for word in words if owner)}

    def meaning(self, text: str, *, docstrings: bool = True) -> str:
        root = self.parse(text)
        return text if root.has_error else " ".join(nodes.tokens(root))

    def comments(self, text: str) -> set[str]:
        return {nodes.text_of(each).strip() for each in nodes.walk(self.parse(text)) if nodes.is_comment(each)}

    def behaviours(self, text: str) -> Mapping[str, str]:
        own = (each for each in self.definitions(text) if each.kind in ("function", "value") and not each.is_for_tests)
        return {each.name: " ".join(nodes.tokens(each.node, skipping=("type_annotation",))) for each in own}

    def swallowed_errors(self, text: str) -> Iterable[int]:
        patterns = import_module(f"{self.rules_package}.swallowed").PATTERNS
        tests = [each.lines for each in self._for_tests(text)]
        for node in (each for each in nodes.walk(self.parse(text)) if each.type in patterns):
            is_dropped = re.fullmatch(patterns[node.type], " ".join(nodes.tokens(node)), re.DOTALL)
            if is_dropped and not any(nodes.line_of(node) in lines for lines in tests):
                yield nodes.line_of(nodes.field(node, "arguments") or node)

    def wants_documentation(self, text: str, name: str) -> bool:
        found = (each for each in self.definitions(text) if each.name == name and not each.is_for_tests)
        return any(re.match(self.visibility, nodes.text_of(each.node)) for each in found)

    # Edits.

    def merges_by_name(self, text: str, blocks: Sequence[str]) -> bool:
        """A script may have no definition at all."""
        return not text.strip() or any(self.definitions(each) for each in (text, *blocks))

    def merged(self, source: Source, path: str, code: Code, intent: Intent) -> tuple[Source, list[str]]:
        blocks = [block for block in code.blocks if block.strip()]
        if not blocks:
            raise Rejected(f"the reply has no {self.name} code")
        if not source.text.strip():
            source, blocks = source.with_text(blocks[0].strip("\n") + "\n"), blocks[1:]
        elif not (code.is_fenced and code.definition) and not any(map(self._defines, blocks)):
            raise WrongForm("the reply defines nothing. To change other lines, use SEARCH/REPLACE blocks")
        merging = merge.Merge(self, source.text, source.newline, code)
        for block in blocks:
            merging.take(block)
        return source.with_text(merging.text), []

    def _defines(self, block: str) -> bool:
        """Or tries to: the merge says what is wrong with code that does not parse."""
        is_broken_code = self.parse(block).has_error and "{" in block
        return is_broken_code or any(each.head or self.is_import(each.node) for each in self.items(block))

    def without(self, source: Source, names: Sequence[str]) -> Source:
        text = source.text
        while item := next((each for each in self.definitions(text) if each.name in names), None):
            text = merge.removed(text, item)
        return source.with_text(text)

    def check_edit(
        self, before: Source, after: Source, remove: Sequence[str], intent: Intent, *, explicit: bool
    ) -> None:
        """A grammar may lag behind its language, so only an error that the file did not have is one."""
        if len(broken := nodes.errors(self.parse(after.text))) > len(nodes.errors(self.parse(before.text))):
            lines = set(before.text.split("\n"))
            new = (each for each in broken if after.text.split("\n")[each.start_point.row] not in lines)
            raise Rejected(self.syntax_error(after.text, next(new, broken[0])))
        if elided := sorted(filter(_ELISION.search, self.comments(after.text) - self.comments(before.text))):
            raise Rejected(f"`{elided[0][:80]}` stands in for code. Write all of a definition, or leave it out")
        original = before.text if intent.original is None else intent.original
        names = [{each.name for each in self.definitions(text)} for text in (original, before.text, after.text)]
        for name in sorted(names[0] & names[1] - names[2]):
            is_ordered = any(f"{name}.".startswith(f"{each}.") for each in remove)
            if not (explicit or is_ordered or intent.removes([name.rpartition(".")[2]])):
                raise Rejected(f"it drops {name}, which the task does not ask for")

    # Tests.

    def test_functions(self, path: str, text: str) -> Mapping[str, TestFunction]:
        tests = (each for each in self.items(text) if each.head and each.head.is_test)
        return {"::".join((path, *each.path)): _Test(each, self.assertion) for each in tests}

    def inline_tests(self, text: str) -> str:
        return "\n".join(each.meaning for each in self._for_tests(text))

    def with_inline_tests_of(self, source: Source, other: str) -> Source:
        """Each stays where it is, since order can matter to a macro. One whose module or class is gone is left out."""
        text, theirs = source.text, self._for_tests(other)
        for own in reversed(self._for_tests(text)):
            if twin := next((each for each in reversed(theirs) if each.key == own.key), None):
                theirs.remove(twin)
                text = merge.spliced(text, own.first.start_byte, own.node.end_byte, _whole(other, twin, source.newline))
            else:
                text = merge.removed(text, own)
        for item in theirs:
            code = source.newline + _whole(other, item, source.newline) + source.newline
            if not item.parent:
                text = text + code if text else code.lstrip()
            elif home := next((each.members for each in self.items(text) if each.key == item.parent.key), None):
                text = merge.spliced(text, home.end_byte - 1, home.end_byte - 1, code)
        return source.with_text(text)

    def _for_tests(self, text: str) -> list[Item]:
        items = self.items(text) if self.has_inline_tests else ()
        return [each for each in items if each.is_for_tests and not (each.parent and each.parent.is_for_tests)]

    def statements(self, text: str) -> Iterator["Node"]:
        """Those inside the product's functions, in file order."""
        tests = [each.lines for each in self._for_tests(text)]
        for node in nodes.walk(self.parse(text)):
            if node.type in self.block_types and any(
                each.type in self.function_types for each in nodes.ancestors(node)
            ):
                own = (each for each in node.named_children if self.is_statement(each))
                yield from (each for each in own if not any(nodes.line_of(each) in lines for lines in tests))

    def is_statement(self, node: "Node") -> bool:
        """Whether a child of a block does something when it is reached."""
        return not nodes.is_comment(node) and node.type not in (*self.block_types, "empty_statement")

    def own_lines(self, statement: "Node") -> set[int]:
        """Without those of the blocks inside it."""
        lines = set(range(nodes.line_of(statement), nodes.last_line_of(statement) + 1))
        for inner in nodes.walk(statement, skipping=self.block_types):
            if inner.type in self.block_types and inner is not statement:
                lines -= set(range(nodes.line_of(inner) + 1, nodes.last_line_of(inner) + 1))
        return lines | {nodes.line_of(statement)}

    def mutants(self, path: str, text: str, lines: Collection[int]) -> Iterable[Mutant]:
        for statement in self.statements(text):
            for node in nodes.walk(statement, skipping=self.block_types):
                start, end, operator = node.start_point, node.end_point, nodes.field(node, "operator")
                swap = _SWAPS.get(nodes.text_of(operator)) if node.type == "binary_expression" else None
                if swap and start.row == end.row and start.row + 1 in lines:
                    left, right = (nodes.text_of(nodes.field(node, side)) for side in ("left", "right"))
                    yield Mutant(
                        path, (start.row + 1, start.column, end.column), nodes.text_of(node), f"{left} {swap} {right}"
                    )

    def checks(self, *, quick: bool) -> Mapping[str, Reviewer]:
        from loopdev.languages.treesitter import checks

        return checks.of(self, quick=quick)


@lru_cache(64)
def _parsed(language: TreeLanguage, text: str) -> tuple["Node", Sequence[Item]]:
    import tree_sitter

    root = tree_sitter.Parser(tree_sitter.Language(language.grammar())).parse(nodes.encoded(text)).root_node
    return root, tuple(outline.items(root, language.describe))


def _whole(text: str, item: Item, newline: str) -> str:
    return re.sub(r"\r?\n", newline, nodes.decoded(nodes.encoded(text)[item.first.start_byte : item.node.end_byte]))


def _signature(item: Item) -> str:
    """All of a short definition, and otherwise what comes before its body."""
    data, inner = item.node.text or b"", item.head and (item.head.members or item.head.body)
    code = " ".join(nodes.decoded(data[: inner.start_byte - item.node.start_byte] if inner else data).split())
    return code if len(code) <= 200 else f"{code[:200]} ..."


@dataclass(frozen=True)
class _Test:
    item: Item
    assertion: str

    @cached_property
    def _code(self) -> "Node":
        return (self.item.head and self.item.head.body) or self.item.node

    @property
    def body(self) -> str:
        """With what marks it, such as a table of cases or a skip."""
        name, words = self.item.path[-1], nodes.tokens(*self.item.above, self.item.node)
        titles = [word for word in words if name in (word, word[1:-1])][:1]
        return " ".join(word for word in words if word not in titles)

    @property
    def asserts(self) -> bool:
        return bool(re.search(self.assertion, " ".join(nodes.tokens(*self.item.above, self._code))))

    @property
    def calls(self) -> bool:
        return any(each.type in ("call_expression", "macro_invocation") for each in nodes.walk(self._code))

    @property
    def expectations(self) -> list[str]:
        return sorted(
            word
            for word in nodes.tokens(self._code)
            if not re.fullmatch(r"(?!true|false|assert)[^\W\d]\w*|\.|::", word)
        )
