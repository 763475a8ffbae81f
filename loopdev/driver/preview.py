"""The dry run of a feature."""

from loopdev.driver import journal, prepare
from loopdev.driver.feature import FeatureJob, roles_for
from loopdev.driver.order import Order, resolve
from loopdev.driver.prepare import Bench
from loopdev.driver.rehearsal import Preview, Rehearsal, by_shape
from loopdev.driver.stages import publish
from loopdev.driver.stages.branch import NoBranch
from loopdev.ledger.folder import new_id
from loopdev.workspace import paths
from loopdev.workspace.git import Git
from loopdev.workspace.repomap import RepoMap

_UNWRITTEN = "(the design's reply goes here)"


def preview(order: Order, repository: Git) -> Preview:
    settings, rehearsal = order.settings, Rehearsal(order.settings, order.budget)
    feature, start = resolve(order, repository)
    roles = roles_for(settings.effort, start)
    routing, _ = rehearsal.route(roles, order.models, settings, order.budget)
    with prepare.opened(feature, start, settings, repository, new_id(), order.here) as bench:
        frozen = prepare.given_tests(bench)
        with rehearsal.played("feature", feature, routing, by_shape(_stand_ins(bench))) as (folder, router):
            branch = NoBranch(repository, folder.ledger, "", start.base)
            job = FeatureJob(folder, bench.run(router, journal.vault_of(settings)), start, branch)
            job.prepare(bench.first_work(job.run, frozen))
            job.attempt(1, None)
        return rehearsal.preview(routing, str(publish.destination(bench)))


def _stand_ins(bench: Bench) -> dict[str, object]:
    repo = RepoMap(bench.worktree)
    found = list(dict.fromkeys(hit.path for hit in repo.ranked(bench.feature, 20)))[:4]
    files = found or sorted(repo.files(), key=lambda path: not paths.is_python(path))[:4]
    design = {
        "title": _UNWRITTEN,
        "approach": _UNWRITTEN,
        "criteria": [{"id": "C1", "kind": "new", "text": _UNWRITTEN}],
    }
    return {"_Files": {"files": files}, "_Definitions": {"definitions": []}, "Design": design}
