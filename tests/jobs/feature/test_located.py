"""Which of the located definitions the planner is sent."""

from loopdev.editing.repomap import RepoMap
from loopdev.jobs.feature.stages import located
from loopdev.ledger.documents import Design
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree
from tests.support.script import DESIGN


def test_the_planner_sees_what_the_design_names_and_no_more(repo):
    names, work = ("#pad", "$split", "parse", "print"), "    work();\n" * 200
    methods = "".join(f"  {name}() {{\n{work}    return {number};\n  }}\n" for number, name in enumerate(names))
    repo.commit({"a.js": f"class A {{\n{methods}}}\n"})
    choices = located.Choices(["a.js"], [f"a.js::A.{name}" for name in names], [], [])
    found = located.around(RepoMap(Worktree(repo.root, Git(repo.root), Filters(Git(repo.root)))), "", [], choices)
    design = Design.model_validate({**DESIGN, "approach": "Mend `A.#pad` and `$split`, which parse calls."})
    sent = "".join(found.for_plan(design, short=True))
    assert [f"return {number};" in sent for number in range(4)] == [True, True, True, False]


def test_the_designer_sees_the_small_tables_of_what_was_located_and_the_planner_the_helpers_of_its_tests(repo):
    source = f"UNITS = (60, 3600)\nOTHER = 7\nHUGE = {list(range(999))}\n\n\ndef unit(n):\n    return UNITS[HUGE[n]]\n"
    tests = (
        "class TestUnit:\n    def made(self):\n        return 41\n\n    def test_a(self):\n        assert self.made()\n"
    )
    repo.commit({"a.py": source, "tests/test_a.py": tests})
    choices = located.Choices(["a.py"], ["a.py::unit"], ["tests/test_a.py::TestUnit::test_a"], [])
    found = located.around(RepoMap(Worktree(repo.root, Git(repo.root), Filters(Git(repo.root)))), "", [], choices)
    design, plan = "".join(found.for_design(short=True)), "".join(found.for_plan(None, short=True))
    assert [each in design for each in ("(60, 3600)", "OTHER", "998", "return 41")] == [True, False, False, False]
    assert "return 41" in plan
