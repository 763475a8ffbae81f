"""Files that a plan deletes or moves, and protected files that the owner allows."""

from pathlib import Path

import pytest

from loopdev.errors import BadInput, Rejected
from loopdev.jobs.feature.stages import file_operations
from loopdev.languages.registry import language_of
from loopdev.ledger import plan_file
from loopdev.ledger.documents import Unit
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree
from tests.support.repo import CART_TESTS, FEATURE_TESTS, OFF_BY_ONE, RIGHT
from tests.support.script import FEATURE, PLAN, UNIT, Script, fenced

OLD, NEW, CI = "src/shop/old.py", "src/shop/discount.py", ".github/workflows/ci.yml"
GIVEN = ("--budget", 0, "--effort", "minimal", "--tests", "tests/test_discount.py", "--json")
WORKFLOW = "on: push\njobs: {}\n"


def unit(file, **more):
    return Unit(file=file, behaviour="As said.", **more)


def plan(units):
    return f"# Plan: Rename\n## Criteria\n- C1 (new): it has its new name\n## Units\n{units}"


def names(repo, ran):
    return repo.git("ls-tree", "-r", "--name-only", ran.json["branch"]).split("\n")


@pytest.mark.parametrize(
    ("words", "delete", "move_to"),
    [
        ("- Delete", True, ""),
        ("* delete.\n\nNobody uses it.", True, ""),
        ("- Move to: `b c.py`", False, "b c.py"),
        ("- move to: b.py\nIt is clearer.", False, "b.py"),
        ("- Delete the helper.", False, ""),
    ],
)
def test_a_plan_says_what_goes_or_moves(words, delete, move_to):
    (read,) = plan_file.parse(plan(f"### a.py\n{words}\n"), "PLAN.md").plan.units
    assert (read.delete, read.move_to) == (delete, move_to)


def test_a_move_to_nowhere_is_refused_with_its_line():
    with pytest.raises(BadInput, match=r"PLAN\.md:5: a move needs"):
        plan_file.parse(plan("### a.py\n- Move to:\n"), "PLAN.md")


def test_what_cannot_be_deleted_or_moved(repo):
    repo.commit({OLD: RIGHT, CI: WORKFLOW, "secrets.json": "{}", ".gitignore": "build/\n"})
    refused = {
        "already exists": unit(OLD, move_to="src/shop/cart.py"),
        "there is no file": unit("gone.py", delete=True),
        "names a part": unit(OLD, definition="discounted", delete=True),
        "both deleted and moved": unit(OLD, delete=True, move_to=NEW),
        "ci.yml is protected": unit(CI, delete=True),
        "CLAUDE.md is protected": unit(OLD, move_to="CLAUDE.md"),
        "belongs to the tests": unit("tests/test_cart.py", delete=True),
        "may hold secrets": unit("secrets.json", move_to="notes.txt"),
        "ignored by git": unit(OLD, move_to="build/old.py"),
        "not a plain relative path": unit(OLD, move_to="../old.py"),
        "a folder or a file is in its way": unit("src", delete=True),
    }
    with Worktree.open(Git.around(repo.root), "HEAD", "run") as worktree:
        for reason, each in refused.items():
            with pytest.raises(Rejected, match=reason):
                file_operations.check(worktree, each, ())


def test_edits_follow_their_file_to_its_new_name():
    edit, move = unit(OLD, definition="f", uses=(f"{OLD}::g", "a.py")), unit(OLD, move_to=NEW)
    assert file_operations.ordered([edit, move]) == (move, unit(NEW, definition="f", uses=(f"{NEW}::g", "a.py")))


@pytest.mark.parametrize(
    "units",
    [
        [unit("a", delete=True), unit("a")],
        [unit("a", move_to="c"), unit("b", move_to="c")],
        [unit("a", move_to="c"), unit("b", move_to="c/d")],
        [unit("a", move_to="b"), unit("a", delete=True)],
    ],
)
def test_units_that_contradict_each_other(units):
    with pytest.raises(Rejected):
        file_operations.ordered(units)


@pytest.mark.slow
def test_a_move_keeps_bytes_and_mode_and_asks_no_model(loopdev, repo, server):
    repo.write({OLD: RIGHT, "run.sh": "true\r\n", "Vagrantfile": "box\n", "logo.png": b"\x89PNG\0\xff\r\n"})
    (repo.root / "run.sh").chmod(0o755)
    repo.commit({})
    moves = {OLD: NEW, "run.sh": "bin/run.sh", "logo.png": "art/logo.png"}
    units = "".join(f"### {old}\n- Move to: {new}\n" for old, new in moves.items()) + "### Vagrantfile\n- Delete\n"
    repo.write({"tests/test_discount.py": FEATURE_TESTS, "../PLAN.md": plan(units)})
    ran = loopdev(*GIVEN, "--plan", "../PLAN.md", "--no-memory")
    assert (ran.code, server.requests) == (0, []), ran.err
    changes = repo.git("diff", "-M100%", "--summary", "main", ran.json["branch"]).strip().split("\n")
    assert sorted(line.split()[0] for line in changes) == ["create", "delete", "rename", "rename", "rename"]
    again = plan_file.parse(Path(ran.json["run_dir"], "PLAN.md").read_text(), "PLAN.md").plan.units
    assert again == plan_file.parse(plan(units), "PLAN.md").plan.units
    assert loopdev("replay").code == 0


@pytest.mark.slow
def test_a_moved_file_is_repaired_under_its_new_name(loopdev, repo, server):
    repo.commit({OLD: f"KEPT = 1\n\n\n{OFF_BY_ONE}"})
    without_its_check = "def discounted(total):\n    return total - total // 10 if total >= 10000 else total\n"
    replies = [without_its_check, RIGHT.replace("10000", "20000"), RIGHT]
    units = [
        {**UNIT, "file": OLD, "behaviour": "From 10000 on."},
        {"file": OLD, "behaviour": "A better name.", "move_to": NEW},
    ]
    server.answer = script = Script(plan={**PLAN, "units": units}, code=[*map(fenced, replies)])
    ran = loopdev("--budget", 2, "--json", FEATURE)
    assert (ran.code, OLD in names(repo, ran), script.asked["code"]) == (0, False, 3), ran.err
    assert "leaves out" in script.prompts["code"][1]
    assert "KEPT = 1" in repo.git("show", f"{ran.json['branch']}:{NEW}")


@pytest.mark.slow
def test_a_correction_can_delete_a_file_that_the_plan_made(loopdev, repo, server):
    extra = {"file": "src/shop/extra.py", "behaviour": "A constant."}
    remark = {"id": "C1", "verdict": "REVISE", "reason": "extra.py is not needed"}
    passes = [{"id": each, "verdict": "PASS", "reason": "as read"} for each in ("C1", "C2")]
    server.answer = Script(
        plan={**PLAN, "units": [UNIT, extra]},
        code=[fenced(RIGHT), fenced("EXTRA = 1\n")],
        judge=[{"verdicts": [remark, passes[1]]}, {"verdicts": passes}],
        correct={"cause": "It is not needed.", "units": [{**extra, "delete": True}]},
    )
    ran = loopdev("--budget", 2, "--json", FEATURE)
    assert (ran.code, ran.json["iterations"], extra["file"] in names(repo, ran)) == (0, 2, False), ran.err


@pytest.mark.parametrize(
    ("file", "pattern", "said"),
    [
        (CI, "docs/", "--allow-edit"),
        ("pyproject.toml", ".github/", "--allow-edit"),
        ("loopdev.toml", "*", "no model may ever"),
        (".env", ".env", "no model may ever"),
        ("tests/conftest.py", "*", "belongs to the tests"),
        (CI, "\\", "--allow-edit: "),
    ],
)
def test_what_allow_edit_does_not_cover_is_refused_for_nothing(loopdev, repo, server, file, pattern, said):
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    ran = loopdev(*GIVEN, "--allow-edit", pattern, "--files", file, "--no-memory", FEATURE)
    assert (ran.code, said in ran.out + ran.err, server.requests) == (2, True, []), ran.out


def test_a_repository_cannot_allow_it(loopdev, repo):
    repo.write({"loopdev.toml": 'allow_edit = ["*"]\n'})
    assert loopdev("--budget", 0, "--dry-run", FEATURE).code == 2


@pytest.mark.slow
def test_the_owner_may_ask_for_a_workflow_and_the_pull_request_says_so(loopdev, repo, server):
    units = [UNIT, {"file": CI, "behaviour": "Run on each push."}]
    server.answer = script = Script(plan={**PLAN, "units": units}, document=f"```yaml\n{WORKFLOW}```")
    ran = loopdev("--budget", 2, "--json", "--allow-edit", ".github/", "--allow-edit", "src/", FEATURE)
    assert (ran.code, repo.git("show", f"{ran.json['branch']}:{CI}")) == (0, WORKFLOW), ran.err
    assert "that match: .github/" in script.prompts["plan"][0]
    body = Path(ran.json["run_dir"], "PULL_REQUEST.md").read_text()
    assert (f"let a model change:\n\n- {CI}\n\n" in body, loopdev("replay").code) == (True, 0)


@pytest.mark.slow
def test_allowed_settings_cannot_switch_off_a_failing_test(loopdev, repo, server):
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    settings = (repo.root / "pyproject.toml").read_text().replace("--disable", "--ignore tests/test_cart.py --disable")
    broken = (repo.root / "src/shop/cart.py").read_text().replace("5000", "7000")
    server.answer = Script(code=[fenced(RIGHT), fenced(broken)], document=f"```toml\n{settings}```")
    files = (NEW, "pyproject.toml", "src/shop/cart.py")
    ran = loopdev(*GIVEN, "--allow-edit", "pyproject.toml", "--files", *files, "--max-iters", 1, FEATURE)
    assert "--ignore" in repo.git("show", f"{ran.json['branch']}:pyproject.toml")
    assert (ran.code, "7000" in repo.git("show", f"{ran.json['branch']}:src/shop/cart.py")) == (1, True), ran.err


@pytest.mark.parametrize(
    ("path", "new_path", "before", "after"),
    [
        (
            "src/a/b.py",
            "src/a/c.py",
            "from a.b import f\r\nfrom a.bb import g",
            "from a.c import f\r\nfrom a.bb import g",
        ),
        ("src/a/b.py", "src/a/c.py", "import a.b\npatch('a.b.f', x.a.b)", "import a.c\npatch('a.c.f', x.a.b)"),
        ("src/a/b.py", "src/a/d/c.py", "from a import b  # why", "from a.d import c as b  # why"),
        ("b.py", "c.py", "import b\nfrom b import f\nb.f(b=1)", "import c as b\nfrom c import f\nb.f(b=1)"),
        ("src/a/b.py", "attic/b.py", "import a.b", "import a.b"),
    ],
)
def test_imports_follow_a_moved_module(path, new_path, before, after):
    assert language_of(path).following_move(before, path, new_path, {"src/a/__init__.py"}) == after


@pytest.mark.slow
def test_a_module_that_tests_import_is_renamed_with_no_request(loopdev, repo, server):
    text = plan("### src/shop/cart.py\n- Move to: src/shop/basket.py\n").replace("(new)", "(untestable)")
    repo.write({"PLAN.md": text})
    ran = loopdev("--budget", 0, "--effort", "minimal", "--plan", "PLAN.md", "--json")
    assert (ran.code, server.requests) == (0, [])
    assert repo.git("show", f"{ran.json['branch']}:tests/test_cart.py") == CART_TESTS.replace(
        "shop.cart", "shop.basket"
    )


def test_a_command_and_a_snapshot_ruling_survive_the_plans_file(loopdev, repo, server):
    command = {
        "file": "tests/snapshots/a.txt",
        "behaviour": "Anew.",
        "run": "python make.py <in >'out file' && ls ![a]",
    }
    ruling = {"id": "tests/test_cart.py::test_subtotal", "reason": "It grows.", "snapshot": True}
    server.answer = Script(plan={**PLAN, "units": [UNIT, command], "test_changes": [ruling]})
    file = Path(loopdev("--budget", 0, "--plan-only", "--json", FEATURE).json["output"])
    read = plan_file.parse(file.read_text(), "PLAN.md").plan.model_dump(mode="json", exclude_defaults=True)
    assert (read["units"][1], read["test_changes"]) == (command, [ruling])
