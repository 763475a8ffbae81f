"""Small features for a queue: job N is to write the module fN, whose function returns N."""

import json
import re
import threading
import time
from collections import Counter

from tests.support import child
from tests.support.script import fenced, stage_of
from tests.support.standin import Reply

SONNET = ("--model", "code=claude/sonnet")


def task(n):
    return f"Write f{n}, which returns its number"


def tests_of(n):
    return f"from shop.f{n} import f{n}\n\n\ndef test_f{n}():\n    assert f{n}() == {n}\n"


def flags(repo, n):
    """Its tests are given, and are not committed."""
    repo.write({f"tests/test_f{n}.py": tests_of(n)})
    return ("--effort", "minimal", "--tests", f"tests/test_f{n}.py", "--files", f"src/shop/f{n}.py", task(n))


class Coders:
    """`before(n, try)` may wait, or give another reply. `asked` counts the requests for code by job."""

    def __init__(self, before=lambda n, attempt: None):
        self.before, self.asked, self.last = before, Counter(), threading.local()

    def __call__(self, request):
        n = int(re.findall(r"Write f(\d+)", request.text)[-1])
        if stage_of(request) == "tests":
            return Reply(f"C1: test_f{n}\n{fenced(tests_of(n))}")
        if stage_of(request) == "plan":
            unit = {"file": f"src/shop/f{n}.py", "definition": f"f{n}", "behaviour": task(n)}
            criteria = [{"id": "C1", "kind": "new", "text": task(n)}]
            return Reply(json.dumps({"title": f"Add f{n}", "criteria": criteria, "units": [unit]}))
        self.asked[n] += 1
        self.last.request = n, self.asked[n]
        return self.before(n, self.asked[n]) or Reply(code(n, n))


def code(n, value):
    return fenced(f"def f{n}():\n    return {value}\n")


def worker(*args, **options):
    return child.start("queue", "work", "--json", *args, **options)


def finished(process, seconds=240):
    """Its exit code, its JSON and its log."""
    out, err = process.communicate(timeout=seconds)
    assert "Traceback" not in err, err
    return process.returncode, json.loads(out or "null"), err


def states(result):
    return [job["state"] for job in result["jobs"]]


def eventually(loopdev, condition, *args):
    """The queue's status, once it meets `condition`."""

    def look():
        time.sleep(0.2)
        ran = loopdev("queue", "status", "--json", *args)
        return ran.code == 0 and condition(ran.json) and ran.json

    return child.until(look, 120)
