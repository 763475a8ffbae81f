"""A run that goes through every stage and two iterations. Each answer follows from the prompt alone, so a
question that is asked again after a crash gets the same one."""

import subprocess
import sys
import tempfile

from tests.support.repo import CART, FEATURE_TESTS, OFF_BY_ONE, RIGHT, SHOP
from tests.support.script import DESIGN, Script, fenced

FILE = "src/shop/discount.py"
# Too large to be sent whole, so that Locate runs.
PROJECT = {**SHOP, "src/shop/cart.py": CART + "\n\n" + "# Orders are counted in cents.\n" * 900}
BETTER = RIGHT.replace("must not be", "cannot be")
LESSON = "An error about the shipping of an order says what is allowed."
FLAW = {"lens": "correctness", "severity": "HIGH", "file": FILE, "quote": "if total < 0:", "problem": "Word it better."}


def script():
    def code(request):
        return fenced(BETTER if "Word it" in request.text else RIGHT if "fails:" in request.text else OFF_BY_ONE)

    def design(request):
        return DESIGN if "Search for" in request.text else {"need": {"searches": ["shipping"]}}

    def writer(request):
        return fenced(
            (BETTER if "cannot be" in request.text else RIGHT).replace(":\n", ':\n    """After any discount."""\n', 1)
        )

    return Script(
        locate_files={"files": ["src/shop/cart.py"]},
        locate_definitions={"definitions": ["src/shop/cart.py::shipping"]},
        design=design,
        code=code,
        writer=writer,
        journal={"lessons": [{"kind": "learning", "title": "Wording", "text": LESSON}]},
        review=lambda request: {"findings": [] if "cannot be" in request.text else [FLAW]},
    )


def really_works(repo, branch):
    """By plain pytest, on our own copy of the tests."""
    with tempfile.TemporaryDirectory() as folder:
        repo.git("clone", "--quiet", "--branch", branch, ".", folder)
        type(repo)(repo.root / folder).write({"tests/test_ours.py": FEATURE_TESTS})
        command = [sys.executable, "-m", "pytest", "-q", "-o", "pythonpath=src"]
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
