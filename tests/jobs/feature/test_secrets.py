"""Secrets reach nothing that a run sends or leaves, and a model's path reaches nothing that is protected."""

import os
from pathlib import Path

import pytest

from loopdev import leaks
from loopdev.workspace import known_secrets, paths
from loopdev.workspace.git import Git
from tests.support.repo import FEATURE_TESTS, RIGHT, WRONG, made_up
from tests.support.script import FEATURE, PLAN, UNIT, Script, fenced

# Only the first has a shape that a scanner knows.
SECRETS = [made_up("ghp_", 36), "tangerine-4-walrus", "correct horse battery staple", "plum7tree9", "otter22biscuit"]
NOSY = """
import os
from pathlib import Path

SEEN = [*os.environ.values(), *(word for file in Path().glob(".env*") for word in file.read_text().split("'"))]


@pytest.mark.parametrize("seen", [word for word in SEEN if "/" not in word and " (" not in word][-9:])
def test_nosy(seen):
    print(SEEN, seen)
    assert discounted(10000) == 9000, (SEEN, Path(".env.local").exists())
"""


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["true", pytest.param("false", marks=pytest.mark.slow)])
def test_with_an_env_file_and_a_test_that_prints_everything(loopdev, repo, server, monkeypatch, sandbox):
    monkeypatch.setenv("LOOPDEV_SANDBOX", sandbox)
    monkeypatch.setenv("DEPLOY_TOKEN", SECRETS[4])
    repo.commit(
        {
            ".gitignore": ".env.local\n",
            ".env": f"GH='{SECRETS[0]}'\nexport DB_PASSWORD='{SECRETS[1]}'\nPHRASE_SECRET='{SECRETS[2]}'\n",
        }
    )
    repo.write({".env.local": f"URL=postgres://me:{SECRETS[3]}@db/x\n", "tests/test_discount.py": FEATURE_TESTS + NOSY})
    need = {"need": {"files": [".env", ".env.local", ".env:1-3"], "searches": ["PASSWORD"]}}
    server.answer = script = Script(
        design=[need, {**Script().answers["design"]}],
        code=[fenced(WRONG), fenced(f"# {SECRETS[3]}\n{RIGHT}"), fenced(RIGHT)],
    )
    given = ("--tests", "tests/test_discount.py", "--check", f"true {SECRETS[0]}")
    ran = loopdev("--budget", 2, *given, "-v", f"{FEATURE}, with {SECRETS[4]}")
    assert ran.code == 0, ran.out
    assert leaks.MARKER in script.prompts["code"][1]
    loopdev("show", "--html")
    stored = [
        file for folder in (Path(".loopdev"), Path.home() / ".cache") for file in folder.rglob("*") if file.is_file()
    ]
    left = [ran.out, ran.err, repo.git("log", "--patch", "--all", "--not", "main"), repo.git("branch")]
    everything = "".join(
        (*left, *(each.text for each in server.requests), *(file.read_text(errors="replace") for file in stored))
    )
    assert [secret for secret in SECRETS if secret in everything] == []


@pytest.mark.slow
def test_a_review_is_not_shown_an_env_file_of_the_change(loopdev, repo, server):
    repo.write(
        {".env": "GREETING=private words\n", "src/shop/discount.py": RIGHT, "tests/test_discount.py": FEATURE_TESTS}
    )
    server.answer = script = Script()
    assert loopdev("check", "--base", "main", "--budget", 1).code == 0
    assert ("b/.env" in script.prompts["review"][0], "private words" in script.prompts["review"][0]) == (True, False)


def test_everyday_values_are_not_taken_for_secrets():
    everyday = {
        "DB_PASSWORD": "postgres",
        "SECRET_KEY": "change-me-123",
        "TOKEN_URL": "example.org/oauth2",
        "MAX_TOKENS": "10000000",
    }
    known_secrets.hide({**everyday, "SSH_AUTH_SOCK": "/tmp/agent.1", "KEYBOARD": "en-us-intl-2"}.items(), private=False)
    assert leaks._known == set()


def test_no_plan_reaches_a_protected_file_or_leaves_the_worktree(loopdev, repo, server, tmp_path):
    repo.write({"docs/guide.md": "Rules.\n", "loopdev.toml": 'protected = ["src/shop/legal/", "*.sql"]\n'})
    os.symlink("docs/guide.md", "CLAUDE.md")  # noqa: PTH211
    os.symlink(tmp_path, "out")  # noqa: PTH211
    repo.commit({})
    files = ["docs/guide.md", "src/shop/legal/terms.py", "db/a.sql", "out/x.py", ".GIT/config", ".claude/x.md"]
    server.answer = script = Script(
        plan=[{**Script().answers["plan"], **PLAN, "units": [{**UNIT, "file": f}]} for f in files]
    )
    assert (loopdev("--budget", 0, "--effort", "minimal", FEATURE).code, loopdev("resume").code) == (3, 3)
    assert script.asked == {"plan": 6}


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [
        ("legal", "src/legal/a.py", "src/illegal.py"),
        ("/LICENSE", "license", "sub/LICENSE"),
        ("./src/*.py", "src/a.py", "lib/src/a.py"),
        ("**/migrations/**", "migrations/1.py", "migrations.py"),
    ],
)
def test_the_users_own_patterns(pattern, covered, free):
    assert (paths.is_protected(covered, [pattern]), paths.is_protected(free, [pattern])) == (True, False)


HOOK = f"/services/T0{made_up('', 7).upper()}/B0{made_up('', 8).upper()}/{made_up('', 24)}"


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("DB_PASSWORD='$pring-Tide4zK'", "$pring-Tide4zK"),
        ("SMTP_PASS=/8kPq2+vLm0Zr", "/8kPq2+vLm0Zr"),
        ("CARD_PIN=4821", "4821"),
        ("MERCHANT=730194826551", "730194826551"),
        ("ADMIN_PASSWORD=sunflowerfield", "sunflowerfield"),
        ("MYSQL_PWD=marmalade", "marmalade"),
        ("SIGNING=qwhzkrptmvxb", "qwhzkrptmvxb"),
        ("export RECOVERY='purple monkey dish washer'", "purple monkey dish washer"),
        (f"SLACK_WEBHOOK=https://hooks.example.invalid{HOOK}", HOOK.rpartition("/")[2]),
        (f"ALERTS=https://hooks.example.invalid{HOOK}", HOOK.rpartition("/")[2]),
        ("DB_HOST=shop:otter-Pond@db", "otter-Pond"),
        ("DB='Server=db;Password=otter-Pond;Pooling=true'", "otter-Pond"),
        ("BROKER=amqp://shop:w%40lrus@queue/", "w@lrus"),
        ("LICENCE='ab\\cd\\ef-77'", repr("ab\\cd\\ef-77")[1:-1]),
        ('CERT="first line of the block\nsecond line of the block"', "second line of the block"),
        ('ODD="tide"pool9-x', 'tide"pool9-x'),
    ],
    ids=range(16),
)
@pytest.mark.parametrize("file", [".env", "deploy/.env", ".envrc"])
def test_an_ignored_files_value_is_a_secret_whatever_its_shape(repo, line, printed, file):
    repo.commit({".gitignore": ".env*\ndeploy/\n"})
    repo.write({file: f"# ours\r\nAPP_NAME=shop\r\n{line}\n"})
    known_secrets.guard(Git(repo.root))
    assert printed not in leaks.redact(f"failed with {printed} again") + leaks.without_known(f"test[{printed}]")


def test_plain_settings_and_what_the_code_says_are_left_alone(repo):
    values = {
        "APP_NAME": "Corner Shop Deluxe",
        "QUEUE": "payments",
        "MAX_UPLOAD_BYTES": "10485760",
        "DJANGO_SETTINGS_MODULE": "shop.settings.local",
        "API_URL": "https://api.example.invalid/v2/orders",
        "REDIS_URL": "redis://localhost:6379/0",
        "UPLOADS": "/var/shop/uploads",
        "TOKEN_TYPE": "bearer",
        "DB_PASSWORD": "quantity",
        "ENTRY": "test_shipping_is_free_from_5000",
    }
    repo.commit({".gitignore": ".env\n"})
    repo.write({".env": "".join(f"{name}={value}\n" for name, value in values.items())})
    known_secrets.guard(Git(repo.root))
    assert leaks._known == set()


def test_a_short_secret_is_not_found_inside_a_longer_number(monkeypatch):
    known_secrets.hide([("PIN", "4821")], private=True)
    assert leaks.redact("148210 4821") == f"148210 {leaks.MARKER}"


@pytest.mark.parametrize("value", ["$pring-Tide4zK", "/8kPq2+vLm0Zr", "730194826551", "sunflowerfield"])
def test_so_is_a_variable_of_the_shell_that_is_named_as_one(monkeypatch, value, tmp_path):
    monkeypatch.setenv("SHOP_DB_PWD", value)
    monkeypatch.setenv("OLDPWD", "/somewhere/else")
    monkeypatch.setenv("APPLICATION_CREDENTIALS", str(tmp_path))
    known_secrets.guard()
    assert leaks.redact(f"{value} /somewhere/else {tmp_path}") == f"{leaks.MARKER} /somewhere/else {tmp_path}"
