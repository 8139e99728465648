"""Between the job form's text and a job's fields. What is valid is for JobSpec to say."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from portal.scheduler.jobs.spec import LENGTHS, PAYLOADS, FileWait, HttpCall, JobSpec
from portal.scheduler.views import schedule_form
from portal.timetable.words import duration
from portal.web.forms import Form

_PLAIN = ("name", "description", "pool", "overlap", "missed", "retries")
_OPTIONAL = ("condition", "in_box", "repair_job")
_SWITCHES = ("safe_to_repeat", "retry_timeouts", "box_terminator", "job_terminator")


def to_text(spec: JobSpec, zone: str) -> dict[str, Any]:
    call = spec.http or HttpCall.model_construct(url="")
    wait = spec.file or FileWait.model_construct(path="")
    lengths = {name: getattr(spec, name) for name in LENGTHS}
    return {
        **{name: str(getattr(spec, name)) for name in _PLAIN},
        **{name: "" if value is None else duration(value) for name, value in lengths.items()},
        **{
            name: getattr(spec, name) or ""
            for name in ("command", "shell", "cwd", "stdin", *_OPTIONAL)
        },
        **{name: "on" if getattr(spec, name) else "" for name in _SWITCHES},
        **schedule_form.window_to_text(spec.window, zone),
        "stop_on_error": "on" if spec.stop_on_error else "",
        "globals": ", ".join(spec.globals),
        "file.path": wait.path,
        "file.min_size": str(wait.min_size),
        "file.steady_for": duration(wait.steady_for),
        "box.success": (spec.box and spec.box.success) or "",
        "box.failure": (spec.box and spec.box.failure) or "",
        **schedule_form.to_text(spec.schedule, zone),
        "kind": next((kind for kind in PAYLOADS if getattr(spec, kind)), "command"),
        "tags": ", ".join(spec.tags),
        "env": "\n".join(f"{name}={_quoted(value)}" for name, value in spec.env.items()),
        "secrets": ", ".join(spec.secrets),
        "success_codes": ", ".join(map(str, spec.success_codes)),
        "http.method": call.method,
        "http.url": call.url,
        "http.headers": "\n".join(f"{name}: {value}" for name, value in call.headers.items()),
        "http.body": call.body or "",
        "http.success_statuses": ", ".join(map(str, call.success_statuses)),
        "http.asynchronous": "on" if call.asynchronous else "",
    }


def from_text(form: Form) -> dict[str, Any]:
    return {
        **{name: form.text(name) for name in _PLAIN if form.text(name) or name == "description"},
        **{name: form.seconds(name) for name in LENGTHS},
        **_PAYLOAD_READERS.get(form.text("kind"), _command)(form),
        **{name: form.text(name).strip() or None for name in _OPTIONAL},
        **{name: bool(form.text(name)) for name in _SWITCHES},
        "window": schedule_form.window_from_text(form),
        "name": form.text("name"),
        "retry_delay": form.seconds("retry_delay") or 0,
        "schedule": schedule_form.from_text(form),
        "tags": [
            "-".join(tag.split()) for tag in re.split("[,;]", form.text("tags")) if tag.strip()
        ],
    }


def _command(form: Form) -> dict[str, Any]:
    return {
        "command": lines(form.text("command")),
        "shell": form.text("shell").strip() or None,
        "stop_on_error": bool(form.text("stop_on_error")),
        "cwd": form.text("cwd").strip() or None,
        "stdin": lines(form.text("stdin")) or None,
        "env": form.read("env", environment) or {},
        "secrets": _words(form.text("secrets")),
        "globals": _words(form.text("globals")),
        "success_codes": form.read("success_codes", _numbers) or [0],
    }


def _call(form: Form) -> dict[str, Any]:
    call = {
        "method": form.text("http.method"),
        "url": form.text("http.url"),
        "headers": form.read("http.headers", lambda text: _pairs(text, ":")) or {},
        "body": lines(form.text("http.body")) or None,
        "success_statuses": form.read("http.success_statuses", _numbers) or [],
        "asynchronous": bool(form.text("http.asynchronous")),
    }
    return {"http": call}


def _file(form: Form) -> dict[str, Any]:
    sizes = {
        "min_size": form.text("file.min_size") or 0,
        "steady_for": form.seconds("file.steady_for") or 5,
    }
    return {"file": {"path": form.text("file.path"), **sizes}}


def _box(form: Form) -> dict[str, Any]:
    return {"box": {end: form.text(f"box.{end}").strip() or None for end in ("success", "failure")}}


_PAYLOAD_READERS: dict[str, Callable[[Form], dict[str, Any]]] = {
    "http": _call,
    "file": _file,
    "box": _box,
    "placeholder": lambda _: {"placeholder": True},
}


def lines(text: str) -> str:
    """A browser sends every line break as CRLF."""
    return text.replace("\r\n", "\n")


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def _numbers(text: str) -> list[int]:
    numbers: list[int] = []
    for word in _words(re.sub(r" ?[-–] ?", "-", text))[:500]:
        if not (match := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", word)):
            raise ValueError(f"{word[:20]!r} is not a number, or a range such as 200-299.")
        low, high = sorted((int(match[1]), int(match[2] or match[1])))
        numbers += range(low, high + 1)
    return numbers


def _pairs(text: str, separator: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, line in enumerate(lines(text).split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, found, value = (part.strip() for part in line.partition(separator))
        if not found:
            raise ValueError(f"Line {number} has no '{separator}' after its name.")
        if name in pairs:
            raise ValueError(f"Line {number} gives {name[:40]} a second time.")
        pairs[name] = value
    return pairs


def environment(text: str) -> dict[str, str]:
    """NAME=value lines, as in a .env file: `export` and quotes may be there."""
    pairs = _pairs(text, "=").items()
    return {name.removeprefix("export ").strip(): _unquoted(value) for name, value in pairs}


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "\"'":
        return value
    with suppress(ValueError):
        return str(json.loads(value))
    return value[1:-1]


def _quoted(value: str) -> str:
    survives = value.isprintable() and _unquoted(value.strip()) == value
    return value if survives else json.dumps(value, ensure_ascii=False)
