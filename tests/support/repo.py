"""A small real repository to work on."""

import random
import string
import subprocess
from dataclasses import dataclass
from pathlib import Path

CART = '''\
"""Cart arithmetic, in cents."""


def subtotal(lines):
    return sum(price * quantity for price, quantity in lines)


def shipping(total):
    return 0 if total >= 5000 else 499
'''
CART_TESTS = """\
from shop.cart import shipping, subtotal


def test_subtotal():
    assert subtotal([(250, 2), (100, 3)]) == 800


def test_small_orders_pay_for_shipping():
    assert shipping(4999) == 499


def test_shipping_is_free_from_5000():
    assert shipping(5000) == 0
"""
FEATURE_TESTS = """\
import pytest

from shop.discount import discounted


def test_small_order_pays_in_full():
    assert discounted(9999) == 9999


def test_large_orders_get_ten_percent_off():
    assert discounted(12340) == 11106
    assert discounted(25000) == 22500


def test_threshold_is_inclusive():
    assert discounted(10000) == 9000


def test_negative_total_is_refused():
    with pytest.raises(ValueError):
        discounted(-1)
"""
RIGHT = """\
def discounted(total):
    if total < 0:
        raise ValueError("total must not be negative")
    return total - total // 10 if total >= 10000 else total
"""
OFF_BY_ONE = RIGHT.replace(">=", ">")
WRONG = "def discounted(total):\n    return 1\n"
PYPROJECT = """\
[project]
name = "shop"
version = "1"
dependencies = []

[tool.pytest.ini_options]
addopts = "--disable-plugin-autoload"
"""
SHOP = {
    "pyproject.toml": PYPROJECT,
    "src/shop/__init__.py": "",
    "src/shop/cart.py": CART,
    "tests/test_cart.py": CART_TESTS,
}


def made_up(prefix, length, alphabet=string.ascii_letters + string.digits):
    """A credential's shape, made at run time so that no scanner finds one in this repository."""
    return prefix + "".join(random.Random(length).choices(alphabet, k=length))


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root, files):
        root.mkdir(parents=True)
        repo = cls(root)
        repo.git("init", "-q", "-b", "main")
        repo.commit(files)
        return repo

    def git(self, *args):
        command = ["git", "-c", "user.name=Shop", "-c", "user.email=shop@example.invalid", *args]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout

    def write(self, files):
        """None deletes a file."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "work")

    def state(self):
        return (
            self.git("status", "--porcelain", "--branch"),
            self.git("rev-parse", "HEAD"),
            self.git("worktree", "list"),
        )


def in_git(repo, text):
    """In any object, whether or not a ref reaches it."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return text.encode() in subprocess.run(command, cwd=repo.root, check=True, capture_output=True).stdout
