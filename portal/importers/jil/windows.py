"""Recognises jobs that were written for Windows, which Rota's workers cannot run as they are."""

import re

from portal.importers.jil.keys import Keys

_PATHS = ("watch_file", "profile", "std_in_file", "std_out_file", "std_err_file")

_DRIVE = re.compile(r"""(?<![\w%$\\])[A-Za-z]:\\\w[\w\\.][^\s"']*|^["'>]*[A-Za-z]:[\\/][^\s"']*""")
_SHARE = re.compile(r"""(?<![^\s"=>])\\\\\w[\w.-]+\\\w[^\s"']*""")
# The first word, which may be quoted.
_PROGRAM = re.compile(
    r"""^(?:"[^"]*|[^\s"]*)\.(?:exe|bat|cmd|ps1|vbs)(?=["\s]|$)"""
    r"|^(?:cmd +/[ck]|powershell|[cw]script)(?= |$)",
    re.I,
)
_VARIABLE = re.compile(r"(?<!%)%[A-Za-z_]\w{2,60}%")
# These hold per cent signs that are no variables: a format for date, and a quoted pattern for SQL.
_NO_VARIABLES = re.compile(r"""\+"[^"]*+"|\+\S*+|'[^']*+'|%%""")
_FOLDERS = re.compile(r"^[^/\\]*\\[\w$%][^/]*$")


def _sign_in(key: str, text: str) -> str | None:
    in_its_place = _PROGRAM if key == "command" else _FOLDERS
    found = _DRIVE.search(text) or _SHARE.search(text) or in_its_place.search(text)
    found = found or _VARIABLE.search(_NO_VARIABLES.sub(" ", text))
    return found[0].lstrip("\"'>")[:60] if found else None


def check(keys: Keys) -> None:
    for key in ("command", *_PATHS):
        if (text := keys.statement.text_of(key)) and (sign := _sign_in(key, text)):
            keys.approximate(
                key,
                f"This job is written for Windows: its {key} has {sign}. Rota's workers use sh "
                "and Unix paths, so rewrite it before you resume it.",
            )
            return
