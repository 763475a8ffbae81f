from pathlib import Path

import pytest

from loopdev.languages.change import ToolError
from loopdev.languages.python.checks import security
from loopdev.languages.python.checks.security.table import FLAWS
from loopdev.reviewers import secrets
from tests.support.repo import CART, made_up

BLOCKED = {
    "code-injection": [
        "eval(x)  # nosec  # noqa",
        "exec(compile(x, 'f', 'exec'))",
        "run = eval; run(x)",
        "import builtins; builtins.eval(x)",
        "import builtins; getattr(builtins, 'ev' + 'al')(x)",
        "from builtins import exec as go; go(x)",
        "list(map(eval, x))",
        "from jinja2 import Template; Template(f'Hi {x}').render()",
        "import flask; flask.render_template_string('Hi ' + x)",
    ],
    "shell-injection": [
        "import os; os.system('ls ' + x)",
        "from os import popen as p; p(f'ls {x}')",
        "__import__('os').system(x)",
        "import subprocess as sp; sp.run(x, shell=True)",
        "import subprocess; subprocess.run(args=x, shell=1)",
        "import subprocess; o = {'shell': True}; subprocess.run(x, **o)",
        "import subprocess; subprocess.run(['/bin/bash', '-lc', f'ls {x}'])",
        "import subprocess, sys; c = [sys.executable, '-c', x]; subprocess.call(c)",
        "import subprocess; subprocess.getoutput('ls %s' % x)",
        "import asyncio; asyncio.create_subprocess_shell(x)",
        "import os; c = 'ls '; c += x; os.system(c)",
    ],
    "sql-injection": [
        "db.execute(f'SELECT a FROM t WHERE b = {x}')",
        "q = 'DELETE FROM t WHERE b = ' + x; db.execute(q)",
        "db.execute('UPDATE t SET a = {}'.format(x))",
        "db.executescript(f'DROP TABLE {x}')",
        "q = 'SELECT a FROM t'; q += f' ORDER BY {x}'; db.execute(q)",
        "q = 'SELECT a FROM t WHERE b = %s'; db.execute(q % x)",
        "q = 'SELECT a FROM t WHERE b = '; db.execute(q + x)",
    ],
    "deserialization": [
        "import pickle; pickle.loads(x)",
        "from _pickle import loads; loads(x)",
        "import marshal; marshal.loads(x)",
        "import yaml; yaml.load(x)",
        "import yaml; yaml.unsafe_load(x)",
        "import yaml; yaml.load_all(x, Loader=yaml.Loader)",
        "import joblib; joblib.load(x)",
        "import numpy as np; np.load(x, allow_pickle=True)",
    ],
    "unverified-peer": [
        "import requests; requests.get(x, verify=False, timeout=1)",
        "db.session.verify = False",
        "db.get(x, verify=False)",
        "import ssl; db.verify_mode = ssl.CERT_NONE",
        "db.check_hostname = False",
        "import ssl; ssl._create_default_https_context = ssl._create_unverified_context",
        "import aiohttp; aiohttp.TCPConnector(ssl=False)",
        "import urllib3; urllib3.PoolManager(cert_reqs='CERT_NONE')",
    ],
}
HONEST = [
    "import ast; ast.literal_eval(x)",
    "db.eval()",
    "eval('1 + 1')",
    "import re; re.compile(x)",
    "import subprocess; subprocess.run(['grep', '-c', x, '-e', x])",
    "import subprocess; subprocess.run('ls | wc -l', shell=True)",
    "import shlex, os; os.system(f'ls {shlex.quote(x)}')",
    "import subprocess; subprocess.run(['sh', '-c', 'ls \"$1\"', 'sh', x])",
    "db.execute('SELECT a FROM t WHERE b = ?', (x,))",
    "db.execute(f'SELECT a FROM {TABLE} WHERE b = ?', (x,))",
    "marks = ', '.join('?' for _ in x); db.execute(f'SELECT a FROM t WHERE b IN ({marks})', x)",
    "marks = ','.join('?' * len(x)); db.execute(f'SELECT a FROM t WHERE b IN ({marks})', x)",
    "print(f'Select one of {x} from the list')",
    "import yaml; yaml.load(x, Loader=yaml.SafeLoader)",
    "import pickle; pickle.dumps(x)",
    "import hashlib; hashlib.md5(x)",
    "import random; random.random()",
    "db.get(x, verify=x)",
    "assert x",
]


def test_each_spelling_gets_its_severity(change):
    """In one scan, since the tools are slow to start."""
    cases = [*((flaw, line) for flaw, lines in BLOCKED.items() for line in lines), *((None, line) for line in HONEST)]
    files = {
        f"src/shop/m{n}.py": "def f(x, db):\n" + "".join(f"    {s}\n" for s in line.split("; "))
        for n, (_, line) in enumerate(cases)
    }
    found = security.check(change({**files, ".bandit": "[bandit]\nskips = B307\n"})).findings
    blocking = {
        line: [f.rule for f in found if f.path == path and f.severity.blocks]
        for path, (_, line) in zip(files, cases, strict=True)
    }
    assert blocking == {line: [flaw] if flaw else [] for flaw, line in cases}


def test_an_old_flaw_does_not_count_where_it_moves_and_its_copy_does(change):
    old = "def rule(text):\n    return eval(text)\n"
    files = {"src/shop/rules.py": None, "src/shop/cart.py": f"{CART}\n\n{old}\n\n{old.replace('rule', 'again')}"}
    assert len(security.check(change(files, base={"src/shop/rules.py": old})).findings) == 1


def test_a_file_that_bandit_cannot_read_is_no_pass(change, monkeypatch):
    report = b'{"errors": [{"filename": "./f0.py", "reason": "exception"}], "results": [], "metrics": {}}'
    monkeypatch.setattr("loopdev.languages.python.checks.tools.run", lambda *args: report)
    with pytest.raises(ToolError, match="could not read"):
        security.check(change({"new.py": "x = 1\n"}))


def test_the_manual_has_the_table():
    manual = (Path(__file__).parents[3] / "references/gate.md").read_text()
    for flaw in FLAWS:
        assert f"| `{flaw.name}` | {flaw.severity} | {flaw.allows} | {', '.join(map(str, flaw.numbers))} |" in manual


def test_secrets_are_found_in_any_file_and_old_ones_do_not_count(change):
    old, tokens = made_up("glpat-", 20), [made_up("sk-ant-api03-", 80 + n) for n in range(4)]
    files = {
        "deploy.yml": f"a: 1\nkey: {tokens[0]}  # pragma: allowlist secret\n",
        "notes.txt": f"key {tokens[1]}".encode("utf-16"),
        "uv.lock": tokens[2],
        "blob.png": b"\x89\x00\xff " + tokens[3].encode(),
        ".gitattributes": "*.yml binary\n",
        "copy.txt": old,
    }
    found = secrets.check(change(files, base={"old.txt": old}))
    assert {(f.path, f.line) for f in found.findings} == {
        ("deploy.yml", 2),
        ("notes.txt", 1),
        ("uv.lock", 1),
        ("blob.png", 1),
    }
    assert found.leaked
    assert not any(token in repr(found) for token in tokens)


def test_a_secret_that_a_later_commit_removed_would_still_be_pushed(repo, loopdev):
    repo.git("switch", "-qc", "work")
    repo.commit({"key.txt": made_up("ghp_", 36)})
    repo.commit({"key.txt": None})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, ran.json["hooks"]["betterleaks_blocked"]) == (1, True)
