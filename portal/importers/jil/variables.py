"""Globals, envvars and AutoSys's own variables, as the variables of a job's shell."""

import re
from typing import Any

from portal.errors import Invalid
from portal.executor import input_names
from portal.importers.drafts import Place
from portal.importers.jil.keys import BadValue, Keys
from portal.importers.jil.syntax import unquoted

GLOBAL = r"\$\$(?:\{[^\s{}$]{1,100}\}|\([^\s()$]{1,100}\)|\w+)"
_GLOBAL = re.compile(GLOBAL)
_SHELL_SYNTAX = re.compile(rf"""{GLOBAL}|\$\(|[\\'"`()]""")
_NAMED = re.compile(r"(?<!\$)\$\{?([A-Za-z_]\w*)", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# A variable, a global, or a character that is special between double quotes.
_IN_A_VALUE = re.compile(rf"""({GLOBAL}|\$[A-Za-z_]\w*|\$\{{\w+\}})|([\\"`$])""", re.ASCII)

# These change with each run, so `env` cannot hold them.
_OF_THE_RUN = {"AUTORUN": '"$ROTA_RUN_ID"', "AUTOPID": "$$", "AUTO_JOB_PID": "$$"}
_OF_AUTOSYS = {"AUTOSYS", "AUTOUSER", "AUTOSERV", "AUTOROOT"}


def pairs(keys: Keys, key: str) -> list[tuple[Place, str, str]]:
    """Reads a key that holds NAME=value, with commas between several, and that may repeat."""
    found: list[tuple[Place, str, str]] = []
    for place, text in keys.all(key):
        for pair in re.findall(r'(?:\\,|"[^"]*+"|[^,])++', unquoted(text)):
            name, equals, value = unquoted(pair).partition("=")
            if equals:
                found.append((place, name.strip(), unquoted(value).replace("\\,", ",")))
            elif name:
                advice = "Put a value that holds a comma in quotes."
                raise BadValue(place, f"{key}: {pair[:40]!r} is not NAME=value. {advice}")
    return found


class Variables:
    """Rewrites a job's texts for sh, and collects the variables that they need."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.env = {"AUTO_JOB_NAME": keys.statement.name}
        self._globals: dict[str, Place] = {}
        self._named: dict[str, Place] = {}  # the shell variables that the texts read
        self._exports: list[str] = []
        self._own_values: dict[str, str] = {}  # the envvars, as they are written
        for place, name, value in pairs(keys, "envvars"):
            self._set(place, name, value)
        profile = keys.text("profile")
        self._profile = [f". {self.path(profile, keys.place_of('profile'))}"] if profile else []

    def _set(self, place: Place, name: str, value: str) -> None:
        if not _NAME.fullmatch(name):
            raise BadValue(place, f"envvars: {name[:40]!r} cannot name a variable.")
        if name in self._own_values or any(found[1] for found in _IN_A_VALUE.finditer(value)):
            escaped = _IN_A_VALUE.sub(lambda found: found[1] or f"\\{found[2]}", value)
            word = self.shell(f'"{escaped}"', place)
            self._exports.append(f"export {name}={word}")
            if _NAMED.search(value):
                self._keys.note(
                    place,
                    f"The shell fills in the variables in {name}. If a $ in it is only text, move "
                    f"{name} to the job's env.",
                )
        else:
            self.env[name] = value
        self._own_values[name] = value

    def global_named(self, written: str, place: Place) -> str:
        """Returns the variable for a global that is written as $$NAME, $${NAME} or $$(NAME)."""
        name = self._keys.name_in_rota("global", written.strip("${}()"), place)
        self._globals.setdefault(name, place)
        return name

    def shell(self, text: str, place: Place) -> str:
        """Replaces each global with a variable that fails if it is empty.

        AutoSys fills a global in before the shell sees the text, so single quotes do not stop it.
        """
        for name in _NAMED.findall(text):
            self._named.setdefault(name, place)
        if "$$" not in text:
            return text
        if re.search(r"\$\$[({]", _GLOBAL.sub("", text)):
            raise BadValue(place, "A global's name is not closed. Write it like $$(NAME).")
        written, position, escaped_at = "", 0, -1
        opened = [""]  # the quotes and brackets that are open, with the innermost last
        for token in _SHELL_SYNTAX.finditer(text):
            mark, inside = token[0], opened[-1]
            if mark.startswith("$$"):
                variable = f"${{{self.global_named(mark, place)}:?}}"
                written += text[position : token.start()]
                written += f"'\"{variable}\"'" if inside == "'" else variable
                position = token.end()
            elif token.start() == escaped_at or (inside == "'" and mark != "'"):
                continue
            elif mark == "\\":
                escaped_at = token.end()
            elif (inside, mark) in (("'", "'"), ('"', '"'), ("`", "`"), ("(", ")")):
                opened.pop()
            elif mark in ("$(", "`") or (inside != '"' and mark != ")"):
                opened.append(mark[-1])
        return written + text[position:]

    def path(self, path: str, place: Place) -> str:
        """Returns one word of sh, in which variables, commands and a leading ~ are filled in."""
        home = found[0] if (found := re.match(r"~[\w.-]*/", path, re.ASCII)) else ""
        rest = path.removeprefix(home)
        if len(rest) > 1 and rest[0] == rest[-1] and rest[0] in "'\"":
            rest = rest[1:-1]
        return home + self.shell(f'"{rest}"', place)

    def setup(self) -> list[str]:
        """Returns the lines that set the variables. Call it once all texts are rewritten."""
        self._check_names()
        of_the_run = [
            f"export {name}={value}"
            for name, value in _OF_THE_RUN.items()
            if name in self._named and name not in self._own_values
        ]
        return [*of_the_run, *self._exports, *self._profile]

    def guard(self) -> list[str]:
        """Returns a line that fails the script before it does anything, if a global is empty."""
        checks = " ".join(f'"${{{name}:?}}"' for name in sorted(self._globals))
        return [f": {checks}"] if checks else []

    def fields(self) -> dict[str, Any]:
        return {"env": self.env, "globals": sorted(self._globals)}

    def _check_names(self) -> None:
        """AutoSys keeps globals apart from a shell's variables, and Rota does not."""
        for name, place in self._globals.items():
            own = self._own_values.get(name)
            if own is not None and not (_GLOBAL.fullmatch(own) and own.strip("${}()") == name):
                raise BadValue(
                    place, f"{name} is both a global and one of its envvars. Rename one of them."
                )
            if own is None and (name in self._named or _changes_how_it_runs(name)):
                self._keys.note(
                    place,
                    f"The global {name} is now the shell's variable {name} too. If the two "
                    "differ, rename the global.",
                )
        for name in sorted((_OF_AUTOSYS & self._named.keys()) - self._own_values.keys()):
            self._keys.note(
                self._named[name],
                f"AutoSys sets ${name}, and Rota does not. Set it in the profile or the job's env.",
            )


def _changes_how_it_runs(name: str) -> bool:
    try:
        input_names.check([name], {})
    except Invalid:
        return True
    return False
