"""The dry run of a feature."""

from loopdev.editing.repomap import RepoMap
from loopdev.engine import journal
from loopdev.engine.branch import NoBranch
from loopdev.engine.dry_run import DryRun, Preview, by_shape
from loopdev.jobs.feature import prepare
from loopdev.jobs.feature.job import FeatureJob, roles_for
from loopdev.jobs.feature.prepare import Session
from loopdev.jobs.feature.request import Order, resolve
from loopdev.jobs.feature.stages import publish
from loopdev.languages import registry
from loopdev.ledger.folder import new_id
from loopdev.workspace.git import Git

_UNWRITTEN = "(the design's reply goes here)"


def preview(order: Order, repository: Git) -> Preview:
    settings, rehearsal = order.settings, DryRun(order.settings, order.budget)
    feature, start = resolve(order, repository)
    roles = roles_for(settings.effort, start)
    routing, _ = rehearsal.route(roles, order.models, settings, order.budget)
    with prepare.opened(feature, start, settings, repository, new_id(), order.here) as session:
        frozen = prepare.given_tests(session)
        with rehearsal.played("feature", feature, routing, by_shape(_stand_ins(session))) as (folder, router):
            branch = NoBranch(repository, folder.ledger, "", start.base)
            job = FeatureJob(folder, session.run(router, journal.vault_of(settings)), start, branch)
            job.prepare(session.first_work(job.run, frozen))
            job.attempt(1, None)
        return rehearsal.preview(routing, str(publish.destination(session)))


def _stand_ins(session: Session) -> dict[str, object]:
    repo = RepoMap(session.worktree)
    found = list(dict.fromkeys(hit.path for hit in repo.ranked(session.feature, 20)))[:4]
    files = found or sorted(repo.files(), key=lambda path: not registry.has_outline(path))[:4]
    design = {
        "title": _UNWRITTEN,
        "approach": _UNWRITTEN,
        "criteria": [{"id": "C1", "kind": "new", "text": _UNWRITTEN}],
    }
    return {"_Files": {"files": files}, "_Definitions": {"definitions": []}, "Design": design}
