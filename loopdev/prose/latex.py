"""LaTeX, by pylatexenc's tokens. Its tree is not used: one macro that it does not know can swallow a whole chapter."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from pylatexenc.latexwalker import LatexWalker, LatexWalkerError

from loopdev.errors import Rejected
from loopdev.prose import definitions, macros
from loopdev.prose.scan import Include, Scan, Span, Thing, normalized

MAX_DEPTH = 200

_SPECIAL = re.compile(r"[\\%${}_^&#]|[^\0-~]|\n[ \t\r]*\n")
_GROUP = re.compile(r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|\[[^\]\n]*\]|\*")
_OPTIONS = r"\*?(?:\s*\[[^\]]{0,500}\]){0,2}\s*"
_KEYS = re.compile(_OPTIONS + r"\{([^{}]{0,5000})\}")
_ARGUMENT = re.compile(_OPTIONS + r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\}){0,2000})\}")
ABSTRACT_COMMAND = r"\\abstract\s*\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_ABSTRACT = re.compile(rf"(?s){ABSTRACT_COMMAND}|\\begin\{{abstract\}}.*?\\end\{{abstract\}}")
_BARE_NAME = re.compile(r"([^\s{}\\%]+)")
_DELIMITED = re.compile(r"\*?(?:\[[^\]\n]*\])?(?:\{(?:[^{}\n]|\{[^{}\n]*\})*\}|([^\w\s{]).*?\1)")
_RELATION = re.compile(r"[=<>]|\\(?:[lg]eq?|neq?|approx|sim|equiv|propto)\b")

_CITE = re.compile(r"(?!citestyle|setcitestyle|citetext|citename|declare|cite.*form)\w*cite\w*", re.IGNORECASE)
_ALSO_CITES = re.compile(r"bibentry|(?:text|block)cquote")
_POINTER = re.compile(r"(?i:eq|auto|autopage|page|name|namec|lcnamec|labelc|c|v|vpage|cpage|sub|z|zc|th|f|pretty)?ref")
_RANGE = re.compile(r"(?i:c|v|cpage)refrange")
_GLOSSARY = re.compile(r"(?i:gls(?:pl|desc|symbol)?|acr(?:short|long|full)|ac[slfp]?)")
_INLINE_CODE = ("verb", "Verb", "lstinline", "mintinline", "Sexpr", "py")
_LABEL_OPTION = re.compile(r"\[([^\]\n]*)\]")
_HEADING = re.compile(r"part|chapter|(?:sub)*section")
_INCLUDE = ("input", "include", "subfile", "import", "subimport")
_DIRECTIVE = re.compile(
    r"[egx]?def|let|(?:re)?new\w+|provide\w+|(?:New|Renew|Declare)\w+|usepackage|RequirePackage|documentclass|"
    r"(?:open|close)(?:in|out)|read\w*|write|immediate|special|catcode|csname|scantokens|makeatletter|\w*lua\w*|"
    r"ShellEscape|\w*[iI]nput\w*|include\w*|pdf[a-z]+|if[a-z]{2,}|if|ifx|else|fi|char|symbol|"
    r"appendix|maketitle|bibliographystyle|printbibliography|bibitem"
)
_HIDING = re.compile(r"[hv]?phantom|(?:text|page)?color|fontsize|tiny|(?:scale|resize)box|[lr]lap|s(?:et|ave)?box")
_VERBATIM = re.compile(definitions.VERBATIM)
_WHOLE = {
    Thing.EQUATION: re.compile(
        r"(?:equation|(?:fl)?align(?:at)?|gather|multline|(?:IEEE)?eqnarray|displaymath|d?math)\*?"
    ),
    Thing.TABLE: re.compile(r"(?:x?tabular[xy]?|longtable|(?:long)?(?:tabu|tblr)|NiceTabular|deluxetable)\*?"),
    Thing.FIGURE: re.compile(r"(?:tikz)?picture"),
    Thing.CODE: re.compile(r"algorithmicx?"),
}
_PLACED = re.compile(r"\\|item|caption|hline|cline|\w+rule|multi(?:column|row)|verb|footnote")
_FLOAT = re.compile(r"(?:wrap|sideways|sub)?(?:figure|table)\*?|algorithm")
_MATH = {"$": "$", "$$": "$$", r"\)": r"\(", r"\]": r"\["}


def scan(text: str, defined: str = "") -> Scan:
    """`defined` holds the definitions of the draft's own macros. What a use of one stands for is found as well."""
    written, expansion = _Scanner(text).run(), macros.expand(text, defined)
    found = _through(expansion, written) if expansion.uses else written
    for start, end in (each.span for each in definitions.read(text)):
        found.add(Thing.DIRECTIVE, text[start:end])
        found.headings = [each for each in found.headings if not start <= each[0] < end]
    for mark in map(re.escape, definitions.SHORT_VERB.findall(defined)):
        for code in re.findall(rf"(?<!\\){mark}[^\n]+?{mark}", found.prose):
            found.add(Thing.INLINE_CODE, code)
    for argument in expansion.unprinted:
        found.add(Thing.COMMENT, argument)
    for use in expansion.opaque:
        found.add(Thing.DIRECTIVE, use)
    found.headings = [(at, macros.spelt_out(title, defined)) for at, title in found.headings]
    return found


def _through(expansion: macros.Expansion, written: Scan) -> Scan:
    """The commands inside a macro are its definition's, so using it once more or once less changes none."""
    meant, place = _Scanner(expansion.text).run(), expansion.original
    things = Counter({key: count for key, count in meant.things.items() if key[0] is not Thing.DIRECTIVE})
    things.update({key: count for key, count in written.things.items() if key[0] is Thing.DIRECTIVE})
    found = replace(meant, things=things, markup=written.markup, fixed=[*map(place, meant.fixed)])
    found.held = [*map(place, meant.held), *(source for _, source in expansion.uses)]
    found.headings = [(place((at, at + 1))[0], title) for at, title in meant.headings]
    found.includes = [replace(each, span=place(each.span)) for each in meant.includes]
    for each in found.includes:
        if each not in written.includes:
            found.add(Thing.DIRECTIVE, f"\\input {each.name}")
    return found


@dataclass
class _Scanner:
    text: str
    found: Scan = field(default_factory=Scan)
    open: list[tuple[str, int, int]] = field(default_factory=list)  # what, where it starts, where its body starts
    unseen: list[Span] = field(default_factory=list)
    floats: int = 0
    preamble: bool = False
    abstract: Span | None = None  # in the preamble, where several journals' classes want it

    def run(self) -> Scan:
        walker, position = LatexWalker(self.text, tolerant_parsing=True), 0
        while hit := _SPECIAL.search(self.text, position):
            self._note_abstract(start := hit.start())
            if hit[0] not in "\\%${}" and not self.text.startswith("^^", start):
                self._sign(hit[0])
                position = hit.end()
                continue
            try:
                token = walker.get_token(start)
                position = max(start + 1, self._take(token.tok, token.arg, start, start + token.len))
            except LatexWalkerError:
                position = start + 1
        for name, _, _ in self.open:
            self.found.add(Thing.UNPAIRED, name)
        self.found.is_preamble = self.preamble
        edges = [0, *(edge for span in self.unseen for edge in span), len(self.text)]
        self.found.prose = " ".join(self.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        return self.found

    def _note_abstract(self, position: int) -> None:
        """It is prose, so the preamble is interrupted for its length."""
        if self.abstract and not self.found.fixed:
            self.preamble = position >= self.abstract[1]
        elif self.preamble and not self.open and (found := _ABSTRACT.match(self.text, position)):
            self.abstract, self.preamble = found.span(), False

    def _take(self, kind: str, name: str, start: int, end: int) -> int:
        """Returns where to go on."""
        match kind:
            case "comment":
                self.found.add(Thing.COMMENT, name)
                return self._skip(start, start + 1 + len(name))
            case "macro":
                self._command(name, start, end)
                return self._macro(name, start, end)
            case "begin_environment":
                self._use(f"\\begin{{{name}}}{self._arguments(end)}")
                return self._begin(name, start, end)
            case "end_environment":
                return self._end(name.strip(), start, end)
            case "brace_open":
                self._push("{", start, end)
            case "brace_close":
                self._pop("{", start, end)
            case "mathmode_inline" | "mathmode_display":
                return self._math(name, start)
            case _ if self.text.startswith("^^", start):  # TeX's way to spell any character, a backslash too
                self.found.add(Thing.DIRECTIVE, self.text[start : start + 4])
        return end

    def _use(self, markup: str, *, placed: bool = False) -> None:
        """`placed` markup is right only in some surroundings. What is in a formula counts as a whole, at its end."""
        around = [name for name, _, _ in self.open]
        in_formula = any(each in _MATH.values() or _WHOLE[Thing.EQUATION].fullmatch(each) for each in around)
        if not (self.preamble or in_formula):
            place = {"{": "an argument", "document": "text"}.get(around[-1], around[-1]) if around else "text"
            self.found.markup.add(f"{markup} in {place}" if placed else markup)

    def _sign(self, sign: str) -> None:
        if not sign.startswith("\n"):
            self._use(sign, placed=sign.isascii())
        elif self.open and self.open[-1][0] in ("{", *_MATH.values()) and not self.preamble:
            self.found.markup.add("an empty line in an argument or a formula")

    def _command(self, name: str, start: int, end: int) -> None:
        if name == "\\" and re.search(r"(?:\A|\n[ \t\r]*\n)\s*\Z", self.text[max(0, start - 200) : start]):
            self._use("\\\\ with no line to end")
        elif name not in ("%", "&", "#", "_", "$", "{", "}"):
            self._use(f"\\{name}{self._arguments(end) if name.isalpha() else ''}", placed=bool(_PLACED.fullmatch(name)))

    def _arguments(self, position: int) -> str:
        """Their shape, such as `[]{}`."""
        shape = ""
        while group := _GROUP.match(self.text, position):
            shape, position = shape + {"{": "{}", "[": "[]", "*": "*"}[group[0][0]], group.end()
        return shape

    def _formula(self, body: str) -> None:
        if re.search(r"[\\_^&#]|[^\0-~]", body):
            self._use(f"the formula {normalized(body)}")

    def _macro(self, name: str, start: int, end: int) -> int:
        found, keys = self.found, _KEYS.match(self.text, end)
        names = [key.strip() for key in re.sub(r"%.*", "", keys[1]).split(",") if key.strip()] if keys else []
        after = keys.end() if keys and name == "mintinline" else end
        if name in _INLINE_CODE and (code := _DELIMITED.match(self.text, after)):
            thing = Thing.DIRECTIVE if name in ("Sexpr", "py") else Thing.INLINE_CODE  # the first two are run
            return self._keyed(thing, [code[0]], start, code.end())
        if name == "hyperref" and (label := _LABEL_OPTION.match(self.text, end)):
            return self._keyed(Thing.POINTER, [label[1]], start, label.end())
        if keys and _RANGE.fullmatch(name) and (last := _KEYS.match(self.text, keys.end())):
            return self._keyed(Thing.POINTER, [keys[1], last[1]], start, last.end())
        if keys and "volcite" in name.lower() and (key := _KEYS.match(self.text, keys.end())):
            return self._keyed(Thing.CITATION, [key[1]], start, key.end())
        if keys and _GLOSSARY.fullmatch(name):
            found.add(Thing.INLINE_CODE, keys[1])
        if name == "iffalse" and (close := re.compile(r"\\fi\b").search(self.text, end)):
            found.add(Thing.COMMENT, self.text[start : close.end()])
            return self._skip(start, close.end())
        if name in _INCLUDE and (given := keys or _BARE_NAME.match(self.text, end)):
            return self._include(name, start, given)
        if keys and (_CITE.fullmatch(name) or _ALSO_CITES.fullmatch(name)):
            while name.endswith("cites") and (more := _KEYS.match(self.text, keys.end())):
                names, keys = [*names, *map(str.strip, more[1].split(","))], more
            return self._keyed(Thing.CITATION, names, start, keys.end())
        if keys and (name == "label" or _POINTER.fullmatch(name)):
            return self._keyed(Thing.LABEL if name == "label" else Thing.POINTER, names, start, keys.end())
        if keys and name in ("url", "href", "doi", "includegraphics"):
            return self._keyed(Thing.FIGURE if name == "includegraphics" else Thing.LINK, [keys[1]], start, keys.end())
        if keys and name in ("bibliography", "addbibresource"):
            found.bibliographies += names
            return self._keyed(Thing.DIRECTIVE, [self.text[start : keys.end()]], start, keys.end())
        self._plain_macro(name, start, end, names)
        return end

    def _plain_macro(self, name: str, start: int, end: int, names: list[str]) -> None:
        self.preamble |= name == "documentclass"
        if name == "bibitem":
            self.found.entries += names
        if _HEADING.fullmatch(name) and (title := _ARGUMENT.match(self.text, end)):
            self.found.headings.append((start, title[1]))
        elif _DIRECTIVE.fullmatch(name):
            self.found.add(Thing.DIRECTIVE, f"\\{name} {','.join(names)}")
        elif _HIDING.fullmatch(name):
            self.found.add(Thing.HIDING, f"\\{name} {','.join(names)}")

    def _include(self, macro: str, start: int, given: re.Match[str]) -> int:
        name, end = given[1].strip().strip('"'), given.end()
        if macro.endswith("import") and (file := _KEYS.match(self.text, end)):
            name, end = f"{name.rstrip('/') or '.'}/{file[1].strip()}", file.end()
        around = [each for each, _, _ in self.open]
        inside = self.preamble or any(each == "{" or _is_whole(each) for each in around)
        optional = "{" in around or bool(re.search(r"[\\#]", name))  # a condition, or a macro's body
        self.found.includes.append(Include((start, end), name, inside, optional))
        return self._keyed(Thing.DIRECTIVE, [self.text[start:end]], start, end)

    def _begin(self, name: str, start: int, end: int) -> int:
        if _VERBATIM.fullmatch(name) and (close := self.text.find(f"\\end{{{name}}}", end)) >= 0:
            self.found.add(Thing.COMMENT if name == "comment" else Thing.CODE, self.text[end:close])
            return self._skip(start, close + len(f"\\end{{{name}}}"))
        if name == "document":
            self.found.fixed += [(0, self.abstract[0]), (self.abstract[1], end)] if self.abstract else [(0, end)]
            self.preamble, self.open = False, []
        self._push(name, start, end)
        return end

    def _end(self, name: str, start: int, end: int) -> int:
        begun = self._pop(name, start, end)
        if name == "document":
            self.found.add(Thing.DIRECTIVE, r"\end{document}")
            self.found.fixed.append((start, len(self.text)))
            return self._skip(start, len(self.text))
        if begun and name == "thebibliography":
            self.found.fixed.append((begun[0], end))
        elif begun and _FLOAT.fullmatch(name):
            self.floats += 1
            self.found.add(Thing.TABLE if "table" in name else Thing.FIGURE, f"environment number {self.floats}")
        for thing, pattern in _WHOLE.items():
            if begun and pattern.fullmatch(name):
                body = re.sub(r"\\label\{[^{}]*\}", "", self.text[begun[1] : start])
                if thing is Thing.EQUATION:
                    self._formula(body)
                self.found.add(thing, normalized(body))
        return end

    def _math(self, mark: str, start: int) -> int:
        top = self.open[-1][0] if self.open else ""
        mark = "$" if mark == "$$" and top == "$" else mark  # two formulas, back to back
        end = start + len(mark)
        if _MATH.get(mark) != top and not mark.endswith((")", "]")):
            self._push(mark, start, end)
        elif begun := self._pop(_MATH[mark], start, end):
            self._formula(body := self.text[begun[1] : start])
            if mark in ("$$", r"\]") or _RELATION.search(body):
                self.found.add(Thing.EQUATION, normalized(body))
        return end

    def _push(self, name: str, start: int, end: int) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise Rejected(f"it has braces or environments nested more than {MAX_DEPTH} deep")
        self.open.append((name, start, end))

    def _pop(self, name: str, start: int, end: int) -> Span | None:
        """Where it began, and where its body did. What was opened since then is never closed."""
        if all(each != name for each, _, _ in self.open):
            self.found.add(Thing.UNPAIRED, self.text[start:end])
            return None
        while (last := self.open.pop())[0] != name:
            self.found.add(Thing.UNPAIRED, last[0])
        if name == "{" or name in _MATH.values() or _is_whole(name):
            self.found.held.append((last[1], end))
        return last[1:]

    def _keyed(self, thing: Thing, values: list[str], start: int, end: int) -> int:
        for value in values:
            self.found.add(thing, value)
        return self._skip(start, end)

    def _skip(self, start: int, end: int) -> int:
        self.unseen.append((start, end))
        self.found.held.append((start, end))
        return end


def _is_whole(environment: str) -> bool:
    return any(pattern.fullmatch(environment) for pattern in (_FLOAT, *_WHOLE.values()))
