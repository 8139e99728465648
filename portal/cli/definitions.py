"""`rota export`, `rota plan` and `rota apply`: clients of a portal's API."""

import difflib
import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from portal.cli.remote import ApiClient
from portal.cli.text_files import printable, read_texts
from portal.errors import Invalid

SUFFIXES = (".yaml", ".yml")
TIME_LIMIT = 600  # seconds
_MARKS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
_NAMED = 10


def export(client: ApiClient, team: str | None) -> None:
    click.echo(
        client.call("GET", "/export", params={"team": team}, timeout=TIME_LIMIT).content, nl=False
    )


def plan_or_apply(
    client: ApiClient, verb: str, path: Path, options: dict[str, Any], as_json: bool
) -> bool:
    """Returns whether the plan can be applied."""
    source, commit = _from_git(path.resolve(), options["source"])
    body = {"files": read_texts(_files(path)), "source": source, "commit": commit}
    body |= {name: value for name, value in options.items() if value is not None}
    answer = client.call("POST", f"/{verb}", json=body, timeout=TIME_LIMIT).json()
    if as_json:
        click.echo(json.dumps(answer))
    else:
        for line, colour in _lines(answer):
            click.secho(printable(line), fg=colour)
    return not answer["obstacles"]


def _files(path: Path) -> dict[str, Path]:
    """Finds a folder's YAML files at any depth, apart from hidden ones such as a CI's own."""
    if not path.is_dir():
        return {str(path): path}

    def refuse(error: OSError) -> None:
        # A folder that was passed over would look, to a prune, like one that had been emptied.
        raise Invalid(f"{error.filename}: {error.strerror}.")

    found = []
    for folder, inner, names in os.walk(path, onerror=refuse, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(".")]
        wanted = (name for name in names if name.lower().endswith(SUFFIXES) and name[0] != ".")
        found += [Path(folder, name) for name in wanted]
    if not found:
        raise Invalid(f"{path} has no file that ends in .yaml or .yml.")
    return {each.as_posix(): each for each in sorted(found)}


def _git(folder: Path, *args: str) -> str:
    try:
        done = subprocess.run(["git", "-C", folder, *args], capture_output=True, text=True)
    except FileNotFoundError:
        raise Invalid("git is not installed.") from None
    if done.returncode and done.stderr:
        raise Invalid(f"git says: {printable(done.stderr.splitlines()[0])}")
    return done.stdout.strip()


def _from_git(path: Path, source: str | None) -> tuple[str, str | None]:
    """Returns the files' source, unless one is given, and the commit that they are from."""
    top = next((each for each in (path, *path.parents) if (each / ".git").exists()), None)
    if top is None:
        return source or str(path), None
    try:
        commit = _git(top, "rev-parse", "--verify", "--quiet", "HEAD")
        if commit and _git(top, "status", "--porcelain", "--", str(path)):
            commit += " with changes"
        remotes = sorted(_git(top, "remote").split(), key=lambda name: name != "origin")
        if source or not remotes:
            return source or str(path), commit or None
        name = repository_name(_git(top, "remote", "get-url", remotes[0]))
    except Invalid as refusal:
        if source:
            return source, None
        # Going by the path would make these files look like another source's.
        message = (
            f"The source of these files is not known. Give --source, or fix this: {refusal.message}"
        )
        raise Invalid(message) from None
    return "/".join([name, *path.relative_to(top).parts]), commit or None


def repository_name(url: str) -> str:
    """Gives one name for a repository's SSH and HTTPS addresses, without any password or token."""
    if "://" not in url and (short := re.fullmatch(r"(?:[^/]*@)?([^/:]+):/?(.*)", url)):
        url = f"ssh://{short[1]}/{short[2]}"
    parts = urlsplit(url)
    return f"{parts.hostname or ''}{parts.path}".rstrip("/").removesuffix(".git")


def _lines(plan: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    yield f"Team {plan['team']}, from {plan['source']}", None
    for warning in plan["warnings"]:
        yield f"Warning: {warning}", "yellow"
    noted = defaultdict(list)
    for step in plan["steps"]:
        label = f"{step['kind']} {step['name']}"
        if step["action"] == "keep" and not step["is_drift"]:
            noted[step["note"]].append(label)
            continue
        mark, colour = _MARKS.get(step["action"], ("!", "magenta"))
        yield "", None
        yield f"{mark} {'drift in' if mark == '!' else step['action']} {label}", colour
        for change in step["changes"]:
            yield from _difference(change, is_new=step["action"] == "create")
        for change in step["drift"]:
            yield f"    drift in {change['field']}:", "magenta"
            for where, value in (("in the file", change["old"]), ("in Rota    ", change["new"])):
                yield from ((f"      {where} | {line}", None) for line in _text(value))
        if step["note"]:
            yield f"    {step['note']}", None
    for note, labels in noted.items():
        more = f" and {len(labels) - _NAMED:,} more" if labels[_NAMED:] else ""
        yield "", None
        yield f"  {', '.join(labels[:_NAMED])}{more}: {note}", None
    yield "", None
    yield from _ending(plan)


def _ending(plan: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    state, counts = plan.get("state"), plan["counts"]
    if state == "applied":
        done = [f"{len(plan[verb]):,} {verb}d" for verb in _MARKS if plan[verb]]
        yield f"Applied: {', '.join(done) or 'nothing changed, and the source is recorded'}.", None
        yield plan["url"], None
    elif state == "pending":
        yield f"Nothing has changed yet: this waits for approval. {plan['approval']}", "yellow"
        yield plan["url"], None
    elif state:
        yield "There was nothing to change.", None
    else:
        yield f"Plan: {counts}. Its fingerprint is {plan['fingerprint']}.", None
        if plan["approval"]:
            yield f"An apply would wait for approval. {plan['approval']}", "yellow"
        for obstacle in plan["obstacles"]:
            yield f"An apply would be refused. {obstacle}", "red"


def _difference(change: dict[str, Any], is_new: bool = False) -> Iterator[tuple[str, str | None]]:
    old = [] if is_new and change["old"] is None else _text(change["old"])
    new = _text(change["new"])
    if len(old) <= 1 and len(new) == 1:
        yield f"    {change['field']}: {' -> '.join([*old, *new])}", None
        return
    yield f"    {change['field']}:", None
    for line in list(difflib.unified_diff(old, new, lineterm=""))[2:]:
        if not line.startswith("@@"):
            yield f"      {line[0]} {line[1:]}", {"+": "green", "-": "red"}.get(line[0])


def _text(value: Any) -> list[str]:
    if isinstance(value, str) and value:
        return value.removesuffix("\n").split("\n")
    line = json.dumps(value, ensure_ascii=False)
    if len(line) > 70 and isinstance(value, dict):
        return [f"{name}: {json.dumps(each, ensure_ascii=False)}" for name, each in value.items()]
    if len(line) > 70 and isinstance(value, list):
        return [json.dumps(each, ensure_ascii=False) for each in value]
    return [line]
