import pytest

from loopdev.editing.repomap import RepoMap
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree

RETRY = "class HTTPRetry:\n    def wait(self):\n        def inner():\n            return backoff\n"


@pytest.fixture
def found(repo):
    def search(request):
        return [
            f"{hit.path}::{hit.name}"
            for hit in RepoMap(Worktree(repo.root, Git(repo.root), Filters(Git(repo.root)))).ranked(request, 2)
        ]

    repo.commit({"src/shop/net.py": RETRY})
    return search


def test_definitions_are_found_by_the_parts_and_the_stems_of_words_and_tests_are_not(found):
    assert found("Retries should be free") == ["src/shop/net.py::HTTPRetry", "src/shop/net.py::HTTPRetry.wait"]
    assert found("the backoff") == ["src/shop/net.py::HTTPRetry.wait"]
    assert found('NEAR("shipped" * -x) title: ^ \0') == ["src/shop/cart.py::shipping"]
    assert found("?") == []


def test_the_index_follows_the_tree_and_survives_damage(found, repo, isolated):
    assert found("backoff")
    repo.commit({"src/shop/net.py": None, "src/shop/né w.py": b"def pause():\n    return backoff  # caf\xe9\n"})
    assert found("backoff") == ["src/shop/né w.py::pause"]
    (file,) = (isolated / ".cache/loopdev/index").iterdir()
    file.write_bytes(b"no database" * 100)
    assert found("backoff") == found("backoff") == ["src/shop/né w.py::pause"]
    assert file.read_bytes().startswith(b"SQLite")
