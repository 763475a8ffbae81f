"""Common spellings of the blocking flaws that both bandit and ruff miss."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from loopdev.languages.python.checks.names import Names
from loopdev.languages.python.checks.security.table import Hit
from loopdev.languages.python.syntax import outline

_EVALUATORS = {
    *("eval", "exec", "pandas.eval", "sympy.sympify", "code.InteractiveInterpreter.runsource"),
    "flask.render_template_string",
}
_TEMPLATES = {"jinja2.Template", "mako.template.Template", "django.template.Template"}
_SHELLS = {
    *("os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput"),
    *("asyncio.create_subprocess_shell", "asyncio.subprocess.create_subprocess_shell"),
}
_LAUNCHERS = ("subprocess.", "os.exec", "os.spawn", "asyncio.create_subprocess_exec", "pexpect.")
_INTERPRETER = re.compile(
    r"(?:ba|z|da|k|c|fi)?sh|cmd(?:\.exe)?|powershell|pwsh|python[\d.]*|perl|ruby|node|sys\.executable"
)
_RUN_THIS = re.compile(r"-[a-z]*c|/[cC]|-e|-Command")
_LOADERS = {
    *(
        f"{m}.{f}"
        for m in ("pickle", "_pickle", "cPickle", "dill", "cloudpickle")
        for f in ("load", "loads", "Unpickler")
    ),
    *("marshal.load", "marshal.loads", "joblib.load", "jsonpickle.decode", "jsonpickle.loads", "shelve.open"),
    *("pandas.read_pickle", "yaml.unsafe_load", "yaml.unsafe_load_all", "yaml.full_load", "yaml.full_load_all"),
}
_VERIFY = ("verify", "verify_ssl", "ssl_verify", "check_hostname", "verify_certs", "validate_certs", "tls_verify")
_QUERIES = ("execute", "executemany", "executescript", "exec_driver_sql", "raw", "read_sql", "read_sql_query", "text")
_SQL = re.compile(r"(?i)\b(?:select|insert|update|delete|drop|alter|create|truncate|pragma|where|order by)\b")
_SENTENCE = re.compile(r"(?:[A-Z][a-z]+ |(?i:please|cannot|could not|failed to|unable to) )")
_QUOTERS = {"shlex.quote", "shlex.join", "int", "float", "len", "psycopg.sql.Identifier", "psycopg2.sql.Identifier"}


class Code:
    def __init__(self, text: str) -> None:
        self.tree = outline.parse_or_empty(text)
        self.names = Names(self.tree)

    def hits(self) -> Iterator[Hit]:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Call):
                yield from (Hit(flaw, node.lineno, message) for flaw, message in self._call(node))
                yield from self._query(node)
            elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Attribute):
                if self._switches_tls_off(target.attr, node.value):
                    yield Hit("unverified-peer", node.lineno, "TLS verification is switched off")
            elif isinstance(node, ast.Attribute) and node.attr == "_create_unverified_context":
                yield Hit("unverified-peer", node.lineno, "TLS verification is switched off")

    def statement_at(self, line: int) -> int:
        """The first line of the innermost statement there."""
        return statement.lineno if (statement := self._innermost_statements.get(line)) else line

    def is_harmless(self, line: int) -> bool:
        """Whether the statement's code, command or query is constant, or is a message that only reads like one."""
        statement = self._innermost_statements.get(line)
        if statement is None or line in self._built_queries:
            return False
        heads = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
        nodes = [node for head in heads for node in ast.walk(head) if isinstance(node, ast.expr)]
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        if any(flaw.endswith("injection") for call in calls for flaw, _ in self._call(call)):
            return False
        sinks = [call.args[0] for call in calls if call.args and self._is_sink(call)]
        texts = sinks or [node for node in nodes if _is_built(node)]
        prose = not sinks and any(_SENTENCE.match(self.names.text(node) or "") for node in nodes)
        return prose or (bool(texts) and all(map(self._constant, texts)))

    @cached_property
    def _innermost_statements(self) -> dict[int, ast.stmt]:
        """By line. One that starts later takes the line from those around it."""
        statements = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt))
        in_order = sorted(statements, key=lambda node: (node.lineno, node.col_offset))
        return {line: node for node in in_order for line in range(node.lineno, (node.end_lineno or 0) + 1)}

    @cached_property
    def _built_queries(self) -> set[int]:
        """The lines on which one is built from values."""
        return {hit.line for node in ast.walk(self.tree) if isinstance(node, ast.Call) for hit in self._query(node)}

    def _is_sink(self, call: ast.Call) -> bool:
        name = self.names.dotted(call.func)
        return name in _EVALUATORS | _SHELLS or name.startswith(_LAUNCHERS) or name.endswith(".exec_command")

    def _call(self, call: ast.Call) -> Iterator[tuple[str, str]]:
        name, options = self.names.dotted(call.func), self._options(call)
        first = (
            call.args[0] if call.args else next((options[k] for k in ("args", "cmd", "source") if k in options), None)
        )
        variable = first is not None and not self._constant(first)
        built = variable and first is not None and any(map(_is_built, self.names.origins(first)))
        if (name in _EVALUATORS and variable and name not in self.names.values) or (name in _TEMPLATES and built):
            yield "code-injection", f"{name} is given text that is not constant"
        if name in ("map", "filter", "functools.partial") and self.names.dotted(first) in ("eval", "exec"):
            yield "code-injection", "eval or exec is applied to text that is not constant"
        shell = name.startswith(_LAUNCHERS) and "shell" in options and not self._always(options["shell"], False, None)
        if (variable and (name in _SHELLS or shell)) or (name.startswith(_LAUNCHERS) and self._runs_text(call)):
            yield "shell-injection", "a command that is not constant is given to a shell or an interpreter"
        if self._deserializes(name, call, options):
            yield "deserialization", f"{name} can run code that is hidden in the data"
        if any(self._switches_tls_off(key, value, name) for key, value in options.items()):
            yield "unverified-peer", "TLS verification is switched off"

    def _query(self, call: ast.Call) -> Iterator[Hit]:
        """Reported where the query is built, as the tools do, so that it counts once."""
        if call.args and self.names.dotted(call.func).rpartition(".")[2] in _QUERIES:
            origins = self.names.origins(call.args[0])
            parts = [
                part for o in origins for n in ast.walk(o) if isinstance(n, ast.expr) for part in self.names.origins(n)
            ]
            built = (origin for origin in origins if _is_built(origin) and not self._constant(origin))
            if any(_SQL.search(self.names.text(part) or "") for part in parts):
                yield from (
                    Hit("sql-injection", each.lineno, "a query is built from values that are not constant")
                    for each in built
                )

    def _options(self, call: ast.Call) -> dict[str, ast.expr]:
        options = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        for spread in (o for keyword in call.keywords if not keyword.arg for o in self.names.origins(keyword.value)):
            if isinstance(spread, ast.Dict):
                options |= {
                    self.names.text(key) or "": value for key, value in zip(spread.keys, spread.values, strict=True)
                }
            elif isinstance(spread, ast.Call) and self.names.dotted(spread.func) == "dict":
                options |= {keyword.arg: keyword.value for keyword in spread.keywords if keyword.arg}
        return options

    def _runs_text(self, call: ast.Call) -> bool:
        """`["sh", "-c", text]`, which needs no shell=True."""
        lists = [o.elts for a in call.args for o in self.names.origins(a) if isinstance(o, ast.List | ast.Tuple)]
        for words in (call.args, *lists):
            spelled = [self.names.text(word) or self.names.dotted(word) for word in words]
            for position, flag in enumerate(spelled[:-1]):
                interpreted = any(_INTERPRETER.fullmatch(PurePosixPath(word).name) for word in spelled[:position])
                in_command = all(word.startswith(("-", "/")) for word in spelled[1:position]) or position <= 2
                if interpreted and in_command and _RUN_THIS.fullmatch(flag) and not self._constant(words[position + 1]):
                    return True
        return False

    def _deserializes(self, name: str, call: ast.Call, options: dict[str, ast.expr]) -> bool:
        if name in ("yaml.load", "yaml.load_all"):
            loader = self.names.dotted(options.get("Loader") or next(iter(call.args[1:]), None))
            return loader == "?" or bool(re.fullmatch(r"yaml\.(?:\w+\.)?C?(?:Unsafe|Full)?Loader", loader))
        unsafe = {"numpy.load": ("allow_pickle", True), "torch.load": ("weights_only", False)}.get(name)
        return name in _LOADERS or bool(unsafe and unsafe[0] in options and self._always(options[unsafe[0]], unsafe[1]))

    def _switches_tls_off(self, key: str, value: ast.expr, function: str = "") -> bool:
        if key in ("verify_mode", "cert_reqs", "ssl_cert_reqs"):
            return "CERT_NONE" in ast.unparse(value) + self.names.dotted(value) or self._always(
                value, 0, "NONE", "none"
            )
        web = re.search(r"(?i)aiohttp|\.(?:get|post|put|patch|delete|head|request|ws_connect)$", function)
        return (key in _VERIFY or (key == "ssl" and bool(web))) and self._always(value, False)

    def _always(self, node: ast.expr, *values: object) -> bool:
        return all(isinstance(origin, ast.Constant) and origin.value in values for origin in self.names.origins(node))

    def _constant(self, node: ast.AST, depth: int = 0) -> bool:
        def every(*parts: ast.AST) -> bool:
            return depth < 12 and all(self._constant(part, depth + 1) for part in parts)

        match node:
            case ast.Constant() | ast.Name(id="__file__" | "__name__"):
                return True
            case ast.Name(id=name) if name in self.names.values:
                return all(value is not None and every(value) for value in self.names.values[name][:20])
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return name.isupper()
            case ast.JoinedStr(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
                return every(*parts)
            case ast.FormattedValue(value=part) | ast.ListComp(elt=part) | ast.GeneratorExp(elt=part):
                return every(part)
            case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
                return every(left, right)
            case ast.Call(func=ast.Attribute(value=owner, attr="join" | "format" | "strip")) if every(owner):
                return every(*node.args, *(keyword.value for keyword in node.keywords))
            case ast.Call(func=function):
                return self.names.dotted(function) in _QUOTERS
        return False


def _is_built(node: ast.AST) -> bool:
    """Text that is put together at run time."""
    match node:
        case (
            ast.JoinedStr()
            | ast.Call(func=ast.Attribute(attr="format" | "join" | "replace", value=ast.Constant() | ast.Name()))
        ):
            return True
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mod)
