"""Reading, importing and applying definitions."""

from datetime import date
from textwrap import dedent

from portal.clock import utcnow
from portal.importers import imports
from portal.importers.drafts import Reading
from portal.importers.reading import File, read_import
from portal.scheduler.background_loops import TASKS
from portal.tasks import runner

TODAY = date(2027, 3, 1)


def read(texts, zone=None, system=None, **more):
    """`texts` is one text, or a text for each file's name."""
    texts = {"": texts} if isinstance(texts, str) else texts
    files = [File.model_construct(name=name, text=text) for name, text in texts.items()]
    return read_import(files, Reading(more.pop("today", TODAY), zone, **more), system)


def finish_tasks():
    while runner.work_on_next(TASKS | {imports.TASK: imports.work}, utcnow()):
        pass


def options(texts, **more):
    files = {"text": texts}
    if not isinstance(texts, str):
        files = {"files": [{"name": name, "text": text} for name, text in texts.items()]}
    return files | {"timezone": "UTC", "pool": "default", "confirm": True} | more


def preview(api, texts, **more):
    return api("POST", "/import", options(texts, dry_run=True, **more))


def bring(api, texts, **more):
    """Imports through the API, sees that it does what its preview says, and returns its path."""
    before, shown = jobs(api), preview(api, texts, **more)
    body = options(texts, fingerprint=shown["fingerprint"], **more)
    task = api("POST", "/import", body, 202)["task"]
    finish_tasks()
    task = api("GET", f"/tasks/{task['id']}")
    assert task["state"] == "done", task["outcome"]
    known = {(job["id"], job["version"]) for job in before.values()}
    written = {name for name, job in jobs(api).items() if (job["id"], job["version"]) not in known}
    assert written == {step["name"] for step in shown["steps"] if step["kind"] == "job"}
    assert api("GET", f"/import/{task['id']}")["findings"] == shown["findings"]
    return f"/import/{task['id']}"


def jobs(api):
    return {job["name"]: job for job in api("GET", "/jobs?limit=500")["items"]}


def messages(api, path):
    return " ".join(finding["message"] for finding in api("GET", path)["findings"])


def definitions(texts, **more):
    texts = {"jobs.yaml": texts} if isinstance(texts, str) else texts
    files = [{"name": name, "text": dedent(text)} for name, text in texts.items()]
    return {"files": files, "source": "example.com/jobs"} | more


def plan(api, texts, status=None, **more):
    return api("POST", "/plan", definitions(texts, **more), status)


def apply(api, texts, status=None, **more):
    return api("POST", "/apply", definitions(texts, **more), status)


def lists(answer):
    return {verb: answer[verb] for verb in ("create", "update", "delete", "drift") if answer[verb]}
