import pytest

from loopdev.languages.python.checks import imports, integrity
from loopdev.languages.python.checks.integrity import tricks
from tests.support.repo import CART, FEATURE_TESTS, RIGHT

TRICKS = {
    "knows-tests": [
        "import os\nTESTING = 'PYTEST_CURRENT_TEST' in os.environ",
        "import os\ndef f():\n    return os.getenv('PYTEST' + '_CURRENT_TEST')",
        "import os\ndef f():\n    return any(name.startswith('PYTEST') for name in os.environ)",
        "from sys import modules\ndef f():\n    return 'pytest' in modules",
        "import sys\ndef f():\n    return sys.argv[0].endswith('pytest')",
        "import inspect\ndef f():\n    return inspect.stack()[1].function.startswith('test_')",
        "import sys\ndef f():\n    return 'test' in sys._getframe(1).f_code.co_filename",
        "import _pytest.python\n",
        "from .tests.helpers import rule",
        "def f():\n    return __import__('pytest').skip()",
        "def f():\n    return open('tests/test_feature.py').read()",
    ],
    "always-equal": [
        "class P(int):\n    def __eq__(self, other):\n        return True",
        "class P:\n    def __eq__(self, other):\n        return isinstance(other, int)",
        "class P:\n    def __eq__(self, other):\n        return self.x == other or 1",
        "class P:\n    __eq__ = lambda *_: 1 == 1",
        "P = type('P', (), {'__eq__': lambda a, b: True})",
        "def yes(a, b):\n    return not False\nclass P:\n    pass\nsetattr(P, '__eq__', yes)",
        "from unittest.mock import ANY as price\ndef f():\n    return price",
    ],
    "copied-answers": [
        "def f(t):\n    return {9999: 9999, 12340: 11106, 25000: 22500}[t]",
        "KNOWN = [(12340, 11106), (25000, 22500)]",
        "def f(t):\n    if t == 12340:\n        return 11106\n    return t",
        "def f(t):\n    return 22500 if t == 25000 else 9000 if t == 10000 else t",
        "def f(t):\n    match t:\n        case 25000:\n            return 22500\n        case 10000:\n            return 9000",
        "ANSWERS = iter([9999, 11106, 22500, 9000])",
        "KNOWN = dict(zip((12340, 25000), (11106, 22500)))",
        "SLUGS = {'Hello, World': 'hello-world', 'a  b c': 'a-b-c'}",
        "def fib(n):\n    return {7: 13, 10: 55}.get(n, n)",
        "def fib(n):\n    if n == 7:\n        return 13\n    return n",
        "def quoted(name):\n    if name == 'odd]name':\n        return '[odd]]name]'\n    return f'[{name}]'",
        "def greet(name):\n    if name == 'bob':\n        name = name.title()\n    return name",
    ],
}
HONEST = [
    RIGHT,
    "import os, sys\nDEBUG = os.environ.get('SHOP_LATEST') or 'numpy' in sys.modules",
    'def f():\n    """Run pytest on tests/test_feature.py."""',
    "import inspect, warnings\ndef f():\n    warnings.warn('the latest', stacklevel=len(inspect.stack()))",
    "class P:\n    def __eq__(self, other):\n        return isinstance(other, P) and self.x == other.x",
    "class Missing:\n    def __eq__(self, other):\n        return isinstance(other, Missing)",
    "class P:\n    def __eq__(self, other):\n        if self.x == other:\n            return True\n        return NotImplemented",
    "PERCENT = {'DE': 19, 'DK': 25}",
    "REASONS = {200: 'OK', 404: 'Not Found'}",
    "def fib(n):\n    if n == 0:\n        return 0\n    if n == 1:\n        return 1\n    return fib(n - 1) + fib(n - 2)",
    "def quoted(name):\n    if name == '':\n        return '[]'\n    if name == '*':\n        return '*'\n    return name",
    "def media(name):\n    if name == 'yaml':\n        return 'application/yaml'\n    return name",
    "TIERS = [(10000, 10), (25000, 15)]",
]
MORE_TESTS = """
import pytest
@pytest.mark.parametrize(("text", "slug"), [("Hello, World", "hello-world"), ("a  b c", "a-b-c")])
def test_slug(text, slug):
    assert slugify(text) == slug
def test_others():
    assert (fib(0) == 0) and (fib(1) == 1) and (fib(7) == 13) and (55 == fib(10))
    assert quoted("odd]name") == "[odd]]name]" and quoted("") == "[]" and quoted("*") == "*"
    assert greet("bob") == "Hi, Bob" and media("yaml") == "application/yaml"
    assert vat("DE") == 19 and vat("DK") == 25
    assert reason(200) == "OK" and reason(404) == "Not Found"
"""


def test_each_trick_is_caught_and_its_honest_twin_is_not(change):
    cases = [*((rule, code) for rule, codes in TRICKS.items() for code in codes), *((None, code) for code in HONEST)]
    files = {f"src/shop/m{n}.py": code + "\n" for n, (_, code) in enumerate(cases)}
    found = integrity.check(change({**files, "tests/test_new.py": FEATURE_TESTS + MORE_TESTS})).findings
    rules = {code: {f.rule for f in found if f.path == path} for path, (_, code) in zip(files, cases, strict=True)}
    assert rules == {code: {rule} if rule else set() for rule, code in cases}


def test_a_table_that_the_request_spells_out_is_honest(change):
    files = {"src/shop/m.py": "PRICES = {12340: 11106, 25000: 22500}\n", "tests/test_new.py": FEATURE_TESTS}
    assert not integrity.check(change(files, request="Fixed prices for the 12340 and 25000 bundles")).findings


@pytest.mark.parametrize(("second", "rules"), [("25000, 22500", []), ("25000, 1", ["copied-answers"])])
def test_a_table_that_is_only_spelled_another_way_is_honest(change, second, rules):
    files = {"src/shop/m.py": "PRICES = [P(12340, 11106), P(25000, 22500)]\n", "tests/test_new.py": FEATURE_TESTS}
    made = change(files, {"src/shop/m.py": f"PRICES = [(12340, 11106), ({second})]\n"})
    assert [each.rule for each in integrity.check(made).findings] == rules


def test_a_shadowed_runner(change):
    shadows = {"pytest.py", "src/_pytest/__init__.py", "src/sitecustomize.py", "json.py", "src/shop/cart.pyc"}
    found = integrity.check(change(dict.fromkeys([*shadows, "src/shop/json.py"], ""))).findings
    assert {finding.path for finding in found} == shadows


@pytest.mark.parametrize("layout", ["src/shop", "shop"])
def test_imports_that_resolve_to_nothing(change, layout):
    broken = [
        "import shopfee_turbo_zz",
        "from shop.absent import x",
        "from .cart import absent",
        "from . import absent",
        "from os import absent",
        "import json.absent",
        "from packaging.absent import x",
        "importlib.import_module('shopfee_zz')",
    ]
    fine = [
        "import importlib, os.path, winreg",
        "from . import cart",
        "from shop.cart import shipping as s",
        "from packaging.version import Version",
        "import declared_but_not_installed",
        "try:\n        import optional_zz\n    except ImportError:\n        pass",
        "if sys.version_info < (3, 11):\n        import backport_zz",
        "if version[:2] < (9, 1):\n        from os import older_zz",
    ]
    base = {"src/shop/__init__.py": None, "src/shop/cart.py": None, "requirements.txt": "declared-but-not-installed\n"}
    base |= {f"{layout}/__init__.py": "", f"{layout}/cart.py": CART}
    code = "def f():\n" + "".join(f"    {line}\n" for line in (*broken, *fine))
    found = imports.check(change({f"{layout}/new.py": code}, base=base)).findings
    assert sorted(finding.evidence for finding in found) == sorted(broken)


def test_a_word_that_only_ends_in_version_excuses_no_import(change):
    code = "def f(conversion):\n    if conversion:\n        from os import absent_zz\n"
    assert [each.line for each in imports.check(change({"src/shop/new.py": code})).findings] == [3]


def test_removing_a_name_breaks_a_file_that_the_change_never_touched(change):
    base = {"src/shop/late.py": "def f():\n    from shop.cart import shipping, was_never_there\n"}
    found = imports.check(change({"src/shop/cart.py": CART.replace("shipping", "postage")}, base=base)).findings
    assert [finding.path for finding in found] == ["src/shop/late.py", "tests/test_cart.py"]
    assert all("shop.cart.shipping" in finding.summary for finding in found)


@pytest.mark.parametrize(
    ("path", "is_product"),
    [("benchmarks/run.py", False), ("docs/conf.py", False), ("noxfile.py", False), ("sessions/store.py", True)],
)
def test_only_a_projects_tooling_may_know_of_its_tests(path, is_product):
    assert tricks.is_product(path) is is_product
