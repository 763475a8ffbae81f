"""The repairs that cost no request, with the real ruff and black."""

import pytest

from loopdev.languages.project import Project
from loopdev.languages.python.checks.autofix import Autofix
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source
from tests.support.repo import PYPROJECT

UNTIDY = "import os\nimport abc\n\n\ndef old( a ):\n    return f'old'  # as it was\n"


@pytest.fixture
def fixed(repo):
    def mend(before, after, settings="", encoding="utf-8", path="src/shop/a.py"):
        repo.commit({"pyproject.toml": f"{PYPROJECT}\n{settings}\n"})
        project = Project.find(Git(repo.root), Settings(), "HEAD", repo.root)
        return (
            Autofix(path, repo.root, project).fixed(Source(before, encoding), Source(after, encoding)).decode(encoding)
        )

    return mend


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("math.floor(re.escape(a))", "import math\nimport re\n"),
        ("Counter(a), List[int]", "from collections import Counter\nfrom typing import List\n"),
        ("datetime.now()", "from datetime import datetime\n"),
        ("datetime.date.today()", "import datetime\n"),
        ("urllib.parse.quote(a)", "import urllib.parse\n"),
        ("os.path.join(a)", "import os\n"),
        ("string + time, code.upper(), product, requests.get(a)", ""),
    ],
)
def test_a_missing_standard_import_is_added_and_a_forgotten_variable_is_not_taken_for_one(fixed, code, added):
    new = f"def f(a):\n    return {code}\n"
    assert fixed("", new) == (f"{added}\n\n{new}" if added else new)


@pytest.mark.parametrize("settings", ["", "[tool.ruff.lint]\nselect = ['E7', 'F', 'I']"])
def test_safe_fixes_touch_only_the_new_lines(fixed, settings):
    after = (
        UNTIDY.replace("abc\n", "abc\nimport sys\nimport shop\n")
        + "\n\ndef new(a):\n    b = 1\n    return not a in f'é😀', f'x'\n"
    )
    wanted = after.replace("import sys\n", "").replace("not a in f'é😀', f'x'", "a not in 'é😀', 'x'")
    assert fixed(UNTIDY, after, settings) == wanted


@pytest.mark.parametrize(("path", "left"), [("src/shop/a.py", "import yaml.reader\n"), ("tests/test_a.py", "")])
def test_an_import_goes_with_its_last_use_unless_it_may_be_an_export(fixed, path, left):
    head, unused = "import json\nimport yaml.reader\n", "import abc\nfrom os import name, sep\n"
    before, body = f"{unused}{head}\n\ndef f():\n    return json, yaml.reader, sep\n", "\n\ndef f():\n    return 1\n"
    assert fixed(before, f"{unused}{head}{body}", path=path) == f"{unused}{left}{body}"


def test_an_import_alone_is_there_for_a_later_unit(fixed):
    assert fixed("A = 1\n", "import sys\n\nA = 1\n") == "import sys\n\nA = 1\n"


@pytest.mark.parametrize("settings", ["[tool.ruff.format]", "[tool.black]"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_new_code_is_formatted_in_a_file_that_is_not(fixed, settings, newline):
    old = "# coding: latin-1\n# café\n" + UNTIDY
    texts = (old, old + "\n\ndef new( b ):\n    return {'é':b}\n", old + '\n\ndef new(b):\n    return {"é": b}\n')
    before, after, wanted = (text.replace("\n", newline) for text in texts)
    assert fixed(before, after, settings, "latin-1") == wanted


def test_imports_that_were_in_order_stay_so(fixed):
    before = "import os\nimport sys\n\nA = os, sys\n"
    assert (
        fixed(before, before + "B = re.X\n", "[tool.ruff.lint]\nselect = ['I']")
        == before.replace("os\n", "os\nimport re\n") + "B = re.X\n"
    )
