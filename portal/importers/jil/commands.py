"""A command job, as a script for sh."""

import re
from typing import Any

from portal.importers.jil import windows
from portal.importers.jil.keys import Keys
from portal.importers.jil.variables import Variables

_STREAMS = {"std_in_file": "<", "std_out_file": ">>", "std_err_file": "2>>"}
_AUTOSYS_PROGRAM = re.compile(
    r"(?<![\w.-])(sendevent|autorep|autostatus|job_depends|autocal_asc|chk_auto_up|jil)(?![\w./-])"
)
_HAS_SEVERAL_STEPS = re.compile(r"[|&;(`\n]")


def read(keys: Keys) -> dict[str, Any]:
    written = keys.require("command")
    variables = Variables(keys)
    redirections = _redirections(keys, variables)
    command = variables.shell(written, keys.place_of("command"))
    script = "\n".join([*variables.setup(), *redirections, command])
    # An empty global stops only the step that reads it, and only when that step is reached.
    if _HAS_SEVERAL_STEPS.search(script):
        script = "\n".join([*variables.guard(), script])
    windows.check(keys)
    if program := _AUTOSYS_PROGRAM.search(written):
        keys.approximate(
            "command",
            f"This command calls AutoSys's {program[1]}. Change it to call Rota's API before you "
            "resume it.",
        )
    codes = _success_codes(keys)
    return {
        "command": script,
        "stop_on_error": False,  # as under AutoSys
        **variables.fields(),
        "success_codes": codes if codes != [0] else None,
    }


def _redirections(keys: Keys, variables: Variables) -> list[str]:
    lines, files = [], {}
    for key, operator in _STREAMS.items():
        if not (text := keys.text(key)):
            continue
        path = files[key] = text.lstrip("<> ")
        if path.startswith("$$blob"):
            raise keys.bad(key, "Rota has no blobs. Name a file.")
        if key == "std_err_file" and path in (files.get("std_out_file"), "&1"):
            # Opened twice, a file that is overwritten would lose one stream under the other.
            lines.append("exec 2>&1")
            continue
        if re.match(">[^>]", text):
            operator = operator.replace(">>", ">")
        lines.append(f"exec {operator} {variables.path(path, keys.place_of(key))}")
    return lines


def _codes(text: str) -> set[int]:
    """A process's exit code is from 0 to 255, so the rest of a range is left out."""
    codes: set[int] = set()
    for part in filter(str.strip, text.split(",")):
        ends = re.fullmatch(r"(-?[0-9]{1,10})(?: *- *(-?[0-9]{1,10}))?", part.strip())
        if not ends or int(ends[1]) > int(ends[2] or ends[1]):
            raise ValueError("Write codes like 1, 4-8.")
        codes.update(range(max(int(ends[1]), 0), min(int(ends[2] or ends[1]), 255) + 1))
    return codes


def _success_codes(keys: Keys) -> list[int]:
    """fail_codes beats success_codes, which beats max_exit_success."""
    failing, succeeding = keys.get("fail_codes", _codes), keys.get("success_codes", _codes)
    highest = keys.number("max_exit_success") or 0
    if failing is not None:
        succeeding = set(range(256)) - failing
    if succeeding is None:
        return list(range(min(highest, 255) + 1))
    if not succeeding:
        key = "success_codes" if failing is None else "fail_codes"
        raise keys.bad(key, "That leaves no exit code from 0 to 255 that is a success.")
    return sorted(succeeding)
