"""A loop that mends the shop, and what its steps say."""

from tests.support.repo import CART

BROKEN = CART.replace(">= 5000", "> 5000")
TESTS = "python -m pytest -q -p no:cacheprovider"
LOOP = """\
name: mend
steps:
  - id: fix
    prompt: Mend the tests.
  - id: verify
    gate: true
    prompt: Check the repair.
"""
PASS, FAIL = "It holds.\nVERDICT: PASS", "The threshold is still wrong.\nVERDICT: FAIL"


def edit(path, old, new):
    return f'<edit path="{path}">\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n</edit>'


def write(path, text):
    return f'<write path="{path}">\n{text}</write>'


MEND = edit("src/shop/cart.py", BROKEN.splitlines()[-1], CART.splitlines()[-1])
