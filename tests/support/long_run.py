"""A run that goes through every stage and two iterations. Each answer follows from the prompt alone, so a
question that is asked again after a crash gets the same one."""

import subprocess
import sys
import tempfile

from tests.support.loops import write
from tests.support.repo import CART, FEATURE_TESTS, OFF_BY_ONE, RIGHT, SHOP
from tests.support.script import PLAN, Script, fenced

FILE = "src/shop/discount.py"
# Too large to be sent whole, so that Locate runs.
PROJECT = {**SHOP, "src/shop/cart.py": CART + "\n\n" + "# Orders are counted in cents.\n" * 900}
BETTER = RIGHT.replace("must not be", "cannot be")
LESSON = "An error about the shipping of an order says what is allowed."
FLAW = {"lens": "correctness", "severity": "HIGH", "file": FILE, "quote": "if total < 0:", "problem": "Word it better."}


def script():
    def code(request):
        if "Word it" in request.text:
            return fenced(BETTER)
        if "How to act" not in request.text:
            return fenced(OFF_BY_ONE)
        return (
            write(FILE, RIGHT)
            if "[exit" in request.text
            else "<run>python -m pytest -q --tb=no | tail -1 | cut -c1-8</run>"
        )

    def plan(request):
        return PLAN if "Search for" in request.text else {"need": {"searches": ["shipping"]}}

    def writer(request):
        return fenced(
            (BETTER if "cannot be" in request.text else RIGHT).replace(":\n", ':\n    """After any discount."""\n', 1)
        )

    return Script(
        locate_files={"files": ["src/shop/cart.py"]},
        locate_definitions={"definitions": ["src/shop/cart.py::shipping"]},
        plan=plan,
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
