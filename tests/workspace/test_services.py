"""--service and --allow-port, with real PostgreSQL and Redis. Every server here is one that the test started."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import loopdev as api
from loopdev import settings
from loopdev.errors import BadInput
from loopdev.languages import not_run_causes
from loopdev.languages.project import Project
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.sandbox import host_ports, seatbelt, services
from loopdev.workspace.sandbox.access import Access
from loopdev.workspace.sandbox.services import ServiceError, Services
from loopdev.workspace.scratch import scratch_folder
from tests.support.postgres import Postgres
from tests.support.repo import FEATURE_TESTS
from tests.support.script import FEATURE, QUICK, Script

MANUAL = (Path(__file__).parents[2] / "references/services.md").read_text()
[POSTGRES] = tomllib.loads(re.search(r"(?s)```toml\n(.*?)```", MANUAL)[1])["services"]
REDIS = re.search(r"--service (redis.*)", MANUAL)[1]
COUNTS = """\
import socket

def test_counts():
    with socket.create_connection(("localhost", {port})) as redis:
        redis.sendall(b"INCR runs\\r\\n")
        assert redis.recv(99).startswith({reply!r})
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def redis(address="127.0.0.1"):
    port = free_port()
    command = ["redis-server", "--bind", address, "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not host_ports.listens(port):
                assert server.poll() is None
                time.sleep(0.02)
            yield port
        finally:
            server.kill()


@pytest.fixture
def shell(repo):
    """Runs a line as tests are run, always with the same copy and scratch folder, as the coder's commands are."""
    with scratch_folder() as copy, scratch_folder() as scratch:

        def run(line, timeout=120, **chosen):
            project = Project.find(Git(repo.root), Settings(**chosen)).for_tests()
            return project.run(["sh", "-c", line], copy, scratch, timeout=timeout)

        run.copy = copy
        yield run


def running(word):
    return [each for each in psutil.process_iter(["cmdline"]) if word in " ".join(each.info["cmdline"] or ())]


@pytest.mark.slow
def test_the_manuals_recipes_give_each_run_new_servers(shell):
    line = "psql -h localhost -U postgres app -Atc 'create table t (a int)' && redis-cli incr runs && redis-cli save"
    for _ in range(2):
        done = shell(line, services=[POSTGRES, REDIS])
        assert done.stdout == b"CREATE TABLE\n1\nOK\n", done.tail
    assert list(shell.copy.iterdir()) == []


@pytest.mark.slow
def test_a_server_in_the_foreground_is_found_by_its_usual_unix_socket(shell):
    command = "PATH=$PATH:$(pg_config --bindir); initdb -D d --no-sync && postgres -D d -c listen_addresses="
    assert (done := shell("psql postgres -Atc 'select 42'", services=[command])).stdout == b"42\n", done.tail


@pytest.mark.slow
def test_with_no_sandbox_postgres_runs_whoever_we_are_and_is_gone_afterwards(shell):
    port = free_port()
    recipe = f"export PGPORT={port}\n{POSTGRES}"
    done = shell(f"psql -h 127.0.0.1 -p {port} -U postgres app -Atc 'select 42'", services=[recipe], sandbox=False)
    assert (done.stdout, host_ports.listens(port)) == (b"42\n", False), done.tail
    assert not Path(f"/tmp/.s.PGSQL.{port}.lock").exists()


@pytest.mark.slow
@pytest.mark.parametrize("confined", [True, False])
def test_a_daemon_is_set_up_before_the_tests_and_ends_however_they_do(shell, confined):
    port = free_port()
    daemon = f"redis-server --bind 127.0.0.1 --port {port} --daemonize yes --pidfile p; sleep 1; "
    chosen = {"services": [f"{daemon} redis-cli -p {port} set seeded yes"], "sandbox": confined}
    read = f"redis-cli -p {port} get seeded"
    crashed = shell(f"{read}; kill -9 $$", **chosen)
    flooded = shell(f"{read} >&2; yes", **chosen)  # stopped as at a time limit, and whatever the machine's speed
    assert (crashed.stdout, crashed.code, flooded.stderr, flooded.code) == (b"yes\n", 137, b"yes\n", None)
    psutil.wait_procs(running(f"127.0.0.1:{port}"), 30)
    assert running(f"127.0.0.1:{port}") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "tests", "message"),
    [
        ("redis-server --no-such-option 1", "true", r"(?s)exited 1\. Its output ends:.*no-such-option"),
        ("no-such-server", "true", r"(?s)exited 127.*not found"),
        ("true", "true", "ended without leaving a server that listens. It printed nothing"),
        ("echo waiting; sleep 999", "true", "did not listen on any socket within 1 s. Its output ends:\nwaiting"),
        (REDIS, "redis-cli shutdown; while redis-cli ping; do :; done; exit 1", "stopped while the tests were running"),
    ],
)
def test_a_service_that_fails_is_an_error_and_no_result(shell, monkeypatch, command, tests, message):
    if "sleep" in command:
        monkeypatch.setattr(services, "START_TIMEOUT", 1)
    with pytest.raises(ServiceError, match=message):
        shell(f"touch ran; {tests}", services=[command])
    assert (shell.copy / "ran").exists() is (command == REDIS)


@pytest.mark.slow
def test_only_the_allowed_ports_are_reached_and_only_by_tests(shell, repo):
    with Postgres() as postgres, redis("::1") as allowed, redis() as other:
        pings = [f"redis-cli -h {host} -p {port} ping" for port in (allowed, other) for host in ("127.0.0.1", "::1")]
        query = f"psql {postgres.url} -Atc \"select repeat('x', 3000000)\" | wc -c"
        done = shell("; ".join([query, *pings]), allow_ports=[postgres.port, allowed])
        assert (done.stdout.split(), done.stderr.count(b"refused")) == ([b"3000001", b"PONG", b"PONG"], 2), done.tail
        with scratch_folder() as scratch:
            linter = Project.find(Git(repo.root), Settings(allow_ports=[allowed]))
            assert b"refused" in linter.run(["sh", "-c", pings[1]], scratch, scratch, timeout=60).stderr
        with pytest.raises(ServiceError, match=f"--allow-port {other}: nothing listens"):
            shell(f"redis-cli -p {other} shutdown; exit 1", allow_ports=[other])


@pytest.mark.slow
def test_parallel_runs_take_turns_with_the_hosts_server(repo):
    with redis() as port:
        project = Project.find(Git(repo.root), Settings(allow_ports=[port])).for_tests()
        line, together = (
            f"redis-cli -p {port} incr users; sleep 1; redis-cli -p {port} decr users",
            threading.Barrier(2),
        )

        def run(_):
            with scratch_folder() as scratch:
                together.wait()
                return project.run(["sh", "-c", line], scratch, scratch, timeout=120).stdout

        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(run, range(2))) == [b"1\n0\n"] * 2


@pytest.mark.slow
def test_check_names_the_flags_and_then_passes_with_a_service_from_the_base(loopdev, repo):
    test = COUNTS.format(port=6379, reply=b":1\r").replace("import socket", "import socket\nimport stock")
    repo.commit(
        {"tests/test_stock.py": f"{test}    assert stock.left() > 0\n", "src/stock.py": "def left():\n    return 1\n"}
    )
    change = {"src/stock.py": "def left():\n    return 2\n"}
    repo.write(change)
    without = loopdev("check", "--base", "HEAD")
    assert (without.code, "--service COMMAND" in without.out, "--allow-port PORT" in without.out) == (3, True, True)
    assert loopdev("check", "--base", "HEAD", "--service", REDIS).code == 0  # not from the results cached above
    repo.commit({"loopdev.toml": f"services = '{REDIS}'\n", **change})
    repo.write({"src/stock.py": "def left():\n    return 0\n"})
    assert api.check("HEAD").not_passing == ("tests/test_stock.py::test_counts",)


@pytest.mark.slow
def test_check_names_the_flags_for_a_new_test_that_fails_for_want_of_a_server(loopdev, repo):
    repo.write({"tests/test_stock.py": COUNTS.format(port=6379, reply=b":")})
    ran = loopdev("check", "--base", "HEAD")
    assert (ran.code, "1 test could not reach a server" in ran.err, "--allow-port PORT" in ran.err) == (1, True, True)


@pytest.mark.slow
def test_a_failure_that_the_hosts_data_caused_is_not_remembered_as_old_debt(repo):
    with redis() as port:
        test = COUNTS.format(port=port, reply=b":") + "    import stock\n    assert stock.LEFT\n"
        repo.commit({"tests/test_stock.py": test, "src/stock.py": "LEFT = 1\n"})
        repo.write({"src/stock.py": "LEFT = 0\n"})
        found = []
        for value in ("no number", "0"):
            subprocess.run(["redis-cli", "-p", str(port), "set", "runs", value], check=True, capture_output=True)
            found.append(api.check("HEAD", allow_ports=[port]).not_passing)
    assert found == [(), ("tests/test_stock.py::test_counts",)]


@pytest.mark.slow
def test_a_resumed_run_keeps_both(quick_run, loopdev, repo, server):
    with redis() as port:
        tests = {f"tests/test_{each}.py": COUNTS.format(port=each, reply=b":") for each in (port, 6379)}
        repo.commit(tests)
        first = quick_run("--service", REDIS, "--allow-port", port, "--max-iters", 1, script=Script(code=["no"] * 30))
        assert first.code == 1, first.err
        server.answer, before = Script(), counted_runs(port)
        resumed = loopdev("resume", "--max-iters", 3)
        assert (resumed.code, "cannot run" in resumed.err, counted_runs(port) > before + 1) == (0, False, True), resumed


def counted_runs(port):
    return int(subprocess.check_output(["redis-cli", "-p", str(port), "get", "runs"]))


@pytest.mark.slow
def test_a_loops_step_has_the_service(loopdev, repo):
    repo.commit({"seed": "sown\n", ".loopflow/loops/a.yaml": "name: a\nsteps: [{id: a, run: redis-cli get seed}]"})
    command = f"{REDIS} --daemonize yes; until redis-cli -x set seed < {{repo}}/seed; do :; done"
    assert "sown" in api.run_loop(api.load_loop("a"), budget=0, services=[command]).outputs["a"]


@pytest.mark.slow
@pytest.mark.parametrize("words", [["run", "add a discount"], ["check", "--base", "main"], ["loop", "run", "a"]])
def test_a_missing_server_is_found_before_any_request(loopdev, repo, server, words):
    repo.commit({".loopflow/loops/a.yaml": "name: a\nsteps: [{id: a, prompt: hello}]"})
    for flag, message in (("--allow-port", "nothing listens"), ("--service", "not found")):
        ran = loopdev(*words, "--budget", 2, flag, free_port())
        assert (ran.code, message in ran.err, server.requests) == (2, True, []), ran.err


@pytest.mark.slow
def test_a_queued_job_keeps_its_service_and_gets_its_workers_port(loopdev, repo, server):
    with redis() as port:
        both = COUNTS.format(port=port, reply=b":") + COUNTS.format(port=6379, reply=b":1\r").replace("counts", "own")
        repo.write({"tests/test_discount.py": FEATURE_TESTS + both})
        server.answer = Script()
        flags = [each for each in QUICK if each != "run"]
        assert (ran := loopdev("queue", "add", *flags, "--service", REDIS, FEATURE)).code == 0, ran.err
        work = [sys.executable, "-m", "loopdev", "queue", "work", "--budget", "2", "--allow-port", str(port), "--json"]
        done = subprocess.run(work, capture_output=True, text=True)
        assert (done.returncode, counted_runs(port) > 0) == (0, True), done
        assert [job["state"] for job in json.loads(done.stdout)["jobs"]] == ["ready"]


def test_a_repository_may_name_a_service_and_not_a_port(tmp_path, monkeypatch):
    (tmp_path / "loopdev.toml").write_text("services = 'redis-server'")
    monkeypatch.setenv("LOOPDEV_ALLOW_PORTS", "5432, 6379")
    chosen = settings.load(tmp_path, {})
    assert (chosen.services, chosen.allow_ports) == (["redis-server"], [5432, 6379])
    for bad in ("db:5432", "80", "70000"):
        with pytest.raises(BadInput, match=f"^--allow-port cannot be '{bad}'"):
            settings.load(tmp_path, {"allow_ports": [bad]})
    (tmp_path / "loopdev.toml").write_text("allow_ports = 5432")
    with pytest.raises(BadInput, match="a repository cannot set 'allow_ports'"):
        settings.load(tmp_path, {})


def test_other_sandboxes_open_one_port_or_refuse(tmp_path, monkeypatch):
    for flag, asked in (("--service", Services((REDIS,))), ("--allow-port", Services(ports=(5432,)))):
        with pytest.raises(BadInput, match=f"{flag} needs bubblewrap"):
            asked.check_supported("landlock")
    rules = seatbelt.profile(Access((), (), (), ports=(5432,)), tmp_path).splitlines()
    assert [rule for rule in rules[1:] if "network" in rule] == [
        '(allow network-outbound (remote tcp "localhost:5432"))'
    ]
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(BadInput, match="give its port with --allow-port"):
        Services((REDIS,)).check_supported("seatbelt")


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("errored", 'psycopg.OperationalError: connection to server on socket "/tmp/.s.PGSQL.5432" failed'),
        ("failed", "redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379. Connection refused."),
        ("failed", "OSError: Multiple exceptions: [Errno 111] Connect call failed ('::1', 5432, 0, 0)"),
        ("failed", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
        ("failed", "Error: connect ENOENT /var/run/postgresql/.s.PGSQL.5432"),
        ("failed", "Error: getaddrinfo EAI_AGAIN db"),
        ("failed", "MaxRetriesPerRequestError: Reached the max retries per request limit (which is 20)."),
        ("failed", "PrismaClientInitializationError: Can't reach database server at `localhost:5432`"),
        ("failed", "    store_test.go:14: dial tcp 127.0.0.1:6379: connect: connection refused"),
        ("failed", "        \tError:  dial tcp [::1]:5432: connect: connection refused"),
        ("failed", "    store_test.go:14: dial unix /tmp/redis.sock: connect: no such file or directory"),
        (
            "failed",
            'called `Result::unwrap()` on an `Err` value: Os { code: 111, kind: ConnectionRefused, message: "" }',
        ),
        ("failed", "called `Result::unwrap()` on an `Err` value: PoolTimedOut"),
        ("failed", "failed to lookup address information: Try again"),
        ("skipped", "PostgreSQL is not available"),
        ("skipped", "ECONNREFUSED"),
    ],
)
def test_each_languages_refusal_leads_to_the_flags(result, text):
    fix = not_run_causes.OBSTACLES[not_run_causes.of(result, text)].fix
    assert ("--service" in fix, "--allow-port" in fix) == (True, True)


def test_a_failure_of_the_code_gets_no_such_advice():
    quoted = "    with pytest.raises(ConnectionRefusedError):\nE   assert 1 == 2"
    assert not_run_causes.server_advice([("failed", quoted), ("skipped", "only on Windows")]) == ""


def test_a_test_that_could_not_set_a_locale_lacks_no_variable():
    reasons = "could not set locale to any of: da_DK.UTF-8", "the token is not set"
    assert [not_run_causes.of("skipped", each) for each in reasons] == ["", "variable"]


def test_the_cause_of_a_panic_is_its_message():
    assert (
        not_run_causes.last_words("thread 'a' panicked at src/lib.rs:7:57:\nPoolTimedOut\nnote: run") == "PoolTimedOut"
    )
