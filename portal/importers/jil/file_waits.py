"""A file watcher or a file trigger, as a wait for a file."""

import re
from typing import Any

from portal.executor import templates
from portal.importers.jil import windows
from portal.importers.jil.keys import Keys
from portal.importers.jil.variables import GLOBAL, Variables

_LONGEST_STEADY = 3600
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "": 60}
_FILLED_IN = re.compile(
    rf"(?P<global>{GLOBAL})"
    r"|\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<braced>[A-Za-z_]\w*)\}"
    r"""|(?:`|\$\()(?:/usr)?(?:/bin/)?date +['"]?\+['"]?(?P<format>[%\w./-]+)['"]?[`)]"""
    r"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)|\$\{(?:[^{}]|\{[^{}]*\})*\}",
    re.ASCII,
)


def read(keys: Keys) -> dict[str, Any]:
    written = keys.require("watch_file")
    if len(written) > 1000:
        raise keys.bad("watch_file", "Use at most 1,000 characters.")
    if re.search(r"`|\$[({]", _FILLED_IN.sub("", written)):
        raise keys.bad("watch_file", "A bracket or a backquote is not closed.")
    file: dict[str, Any] = {"steady_for": _steady_for(keys)}
    if size := keys.number("watch_file_min_size"):
        file["min_size"] = size
    if _only_new(keys):
        file["only_new"] = True
    windows.check(keys)
    if not _FILLED_IN.search(path := _with_dates(keys, written)):
        return {"file": {"path": path} | file}
    variables = Variables(keys)
    path, assignments = _with_variables(keys, path, variables)
    if setup := [*variables.setup(), *assignments]:
        file["setup"] = "\n".join(setup)
    return {"file": {"path": path} | file, **variables.fields()}


def _with_dates(keys: Keys, path: str) -> str:
    def template(found: re.Match[str]) -> str:
        if not (
            found["format"] and templates.holds_date(date := f"{{{{date:{found['format']}}}}}")
        ):
            return found[0]
        keys.approximate("watch_file", "The date in its name is now the run's business date.")
        return date

    return _FILLED_IN.sub(template, path)


def _with_variables(keys: Keys, path: str, variables: Variables) -> tuple[str, list[str]]:
    """Returns the path with a template for each variable, and the lines that work any out."""
    place = keys.place_of("watch_file")
    assignments: list[str] = []

    def template(found: re.Match[str]) -> str:
        for_sh = variables.shell(found[0], place)
        if found["global"]:
            name = variables.global_named(found[0], place)
        elif not (name := found["bare"] or found["braced"]):
            name = f"WATCH_PART_{len(assignments) + 1}"
            assignments.append(f"{name}={for_sh}")
        known = keys.reading.globals.get(name) if found["global"] else None
        if re.search(r"[*?\[]", known.value if known else variables.env.get(name, "")):
            keys.approximate(
                "watch_file",
                f"The wildcard in {name} now matches only itself. Write it in the file's path.",
            )
        return f"{{{{env.{name}}}}}"

    return _FILLED_IN.sub(template, path), assignments


def _seconds(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,9}) ?([smhd]?)", text.lower())):
        raise ValueError("Write minutes, or a time like 30S.")
    return int(found[1]) * _SECONDS[found[2]]


def _steady_for(keys: Keys) -> int:
    given = {
        "watch_no_change": keys.get("watch_no_change", _seconds),
        "watch_interval": keys.number("watch_interval"),
    }
    for key, seconds in given.items():
        if seconds and seconds > _LONGEST_STEADY:
            keys.approximate(
                key, "The file must now stay the same for an hour, which is Rota's limit."
            )
        if seconds:
            return min(seconds, _LONGEST_STEADY)
    return 60


def _only_new(keys: Keys) -> bool:
    event = keys.text("watch_file_type").upper()
    if event == "EXIST":
        keys.approximate(
            "watch_file_type",
            "If the file is not there, the job now waits for it. To fail instead, set a time limit.",
        )
    elif event == "UPDATE":
        keys.approximate(
            "watch_file_type", "The wait ends when the file is changed, and also when it is made."
        )
    elif event not in ("", "CREATE", "GENERATE"):
        raise keys.bad(
            "watch_file_type", "Rota waits only for a file to arrive or change. Use a command."
        )
    return event == "UPDATE"
