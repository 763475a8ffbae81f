"""Markdown, with Pandoc's citations and labels, and plain text."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token

from loopdev.prose.scan import Scan, Thing, normalized
from loopdev.workspace.source import split_lines

_PARSER = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"(?s)\A(---|\+\+\+)[ \t]*\r?\n(?!\s*\n).*?\n(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)")
_REFERENCES = r"(?i:references|bibliography|works cited|literature cited)"
_DISPLAYED = re.compile(r"(?s)\$\$(.{1,5000}?)\$\$|\\begin\{(equation|align)\*?\}(.{1,5000}?)\\end\{\2\*?\}")
_INLINE = re.compile(r"\$(?=\S)([^$\n]{0,200}[=<>][^$\n]{0,200})(?<=\S)\$(?!\d)")
_CROSS = re.compile(r"(?:fig|tbl|eq|sec|lst)[:-]")
_KEYED = {
    Thing.CITATION: re.compile(r"\\[a-z]*cite[a-z]*\*?(?:\[[^\]\n]*\])*\{([^{}]*)\}|\[\^([^\]\s]+)\](?!:)"),
    Thing.LABEL: re.compile(r"\{#([\w:.-]+)[^{}\n]*\}|\\label\{([^{}]*)\}"),
}
_AT_KEY = re.compile(r"(?<![\w/.@])@(\w(?:[\w:./-]*\w)?)")
_NUMBERED = re.compile(r"(?<![\w\]])\[(\d{1,3}(?:\s*[,\u2013-]\s*\d{1,3})*)\](?![(:\[])")
_FOOTNOTE = re.compile(r"(?m)^\[\^([^\]\s]+)\]:")


def scan(text: str) -> Scan:
    found, start = Scan(), 0
    if front := _FRONT_MATTER.match(text):
        found.fixed.append(front.span())
        found.bibliographies += re.findall(r"[\w./-]+\.bib\b", front[0])
        start = front.end()
    lines = split_lines(text[start:])
    offsets, links = list(accumulate(map(len, lines), initial=start)), dict[str, dict[str, dict[str, str]]]()
    tokens = _PARSER.parse(re.sub(r"(?m)^(?=\[\^)", "\\\\", text[start:]), links)  # a footnote is no link's definition
    for link in links.get("references", {}).values():
        found.add(Thing.LINK, link["href"])
    found.prose = "\n\n".join(_blocks(found, tokens, text, offsets))
    for (at, title), (end, _) in zip(found.headings, [*found.headings[1:], (len(text), "")], strict=False):
        if re.fullmatch(rf"[\d. ]*{_REFERENCES}", title):
            found.fixed.append((at, end))
    return _in_any_text(found, text)


def scan_plain(text: str) -> Scan:
    found = Scan(prose=text)
    if heading := re.search(rf"(?m)^[\d. ]*{_REFERENCES}:?[ \t]*\r?$", text):
        found.fixed.append((heading.start(), len(text)))
    return _in_any_text(found, text)


def _blocks(found: Scan, tokens: Sequence[Token], text: str, offsets: Sequence[int]) -> Iterator[str]:
    for index, token in enumerate(tokens):
        span = (offsets[token.map[0]], offsets[min(token.map[1], len(offsets) - 1)]) if token.map else (0, 0)
        if token.type in ("fence", "code_block", "table_open", "html_block", "heading_open"):
            found.held.append(span)
        match token.type:
            case "fence" | "code_block":
                found.add(Thing.CODE, token.content)
                if token.markup and not text[slice(*span)].rstrip().endswith(token.markup):
                    found.add(Thing.UNPAIRED, token.markup)
            case "table_open":
                found.add(Thing.TABLE, re.sub(r"\s|:?-{2,}:?", "", text[slice(*span)]))
            case "html_block":
                yield _without_html(found, token.content)
            case "heading_open":
                found.headings.append((span[0], tokens[index + 1].content))
            case "inline":
                yield "".join(_inline(found, token.children or ()))


def _inline(found: Scan, tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        match token.type:
            case "image":
                found.add(Thing.FIGURE, str(token.attrs["src"]))
                yield token.content
            case "link_open":
                found.add(Thing.LINK, str(token.attrs["href"]))
            case "html_inline":
                _without_html(found, token.content)
            case "code_inline":
                yield token.content.replace("@", "").replace("[", " ")
            case _:
                yield "\n" if token.type.endswith("break") else token.content


def _without_html(found: Scan, html: str) -> str:
    def taken(match: re.Match[str]) -> str:
        found.add(Thing.COMMENT if match[0].startswith("<!--") else Thing.DIRECTIVE, match[0])
        return " "

    return re.sub(r"(?s)<!--.*?(?:-->|\Z)|<[^<>]*>", taken, html)


def _in_any_text(found: Scan, text: str) -> Scan:
    for match in _DISPLAYED.finditer(text):
        found.add(Thing.EQUATION, normalized(match[1] or match[3]))
        found.held.append(match.span())
    for body in _INLINE.findall(_DISPLAYED.sub("", text)):
        found.add(Thing.EQUATION, normalized(body))
    for name in _FOOTNOTE.findall(text):
        found.entries.append(name)
        found.add(Thing.LABEL, f"[^{name}]")
    for thing, pattern in _KEYED.items():
        for match in pattern.finditer(found.prose):
            for key in (match[1] or match[2] or "").split(","):
                found.add(thing, key)
    for key in _AT_KEY.findall(found.prose):
        found.add(Thing.POINTER if _CROSS.match(key) else Thing.CITATION, key)
    for start, end in found.fixed:
        found.entries += [f"[{number}]" for number in re.findall(r"(?m)^\W*(\d{1,3})[].]", text[start:end])]
    for numbers in _NUMBERED.findall(found.prose):
        for first, last in re.findall(r"(\d+)(?:\s*[\u2013-]\s*(\d+))?", numbers):
            for number in range(int(first), int(last or first) + 1):
                found.add(Thing.CITATION, f"[{number}]")
    for pattern in (*_KEYED.values(), _AT_KEY, _NUMBERED, _FOOTNOTE):
        found.prose = pattern.sub(" ", found.prose)
    return found
