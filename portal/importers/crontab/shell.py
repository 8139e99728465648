"""Splits a shell command into its steps and their words, well enough to tell what it runs.

Nothing here changes a command, so a wrong guess costs only a poorer name.
"""

import re
from typing import NamedTuple

# What a command runs shows near its start.
_MAX_LENGTH = 2000
_MAX_STEPS = 30

_QUOTED = r"""'[^']*+'?|"(?:\\.|[^"\\])*+"?|\\.?"""
_SUBSTITUTION = r"`[^`]*+`?|\$\((?:[^()]|\((?:[^()]|\([^()]*+\)?)*+\)?)*+\)?"
_TOKEN = re.compile(
    r"(?P<comment>#.*)"
    r"|(?P<redirection>[0-9]?&?[<>]++[&|]?)"
    r"|(?P<separator>&&|\|\||\|&?|[;&()])"
    rf"|(?P<word>(?:{_QUOTED}|{_SUBSTITUTION}|[^\s;&|()<>])++)"
)
_KEYWORDS = {"{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")


class Step(NamedTuple):
    words: list[str]  # unquoted, without output files, and with "<" before an input file
    is_piped: bool  # it reads the output of the step before


def steps(command: str) -> list[Step]:
    found = [Step([], False)]
    is_output = False
    for token in _TOKEN.finditer(command[:_MAX_LENGTH]):
        text, words = token[0], found[-1].words
        if token.lastgroup == "separator":
            found.append(Step([], text in ("|", "|&")))
        elif text == "<" and words:
            words.append(text)
        elif token.lastgroup == "word" and not is_output and (words or text not in _KEYWORDS):
            words.append(re.sub(_QUOTED, _unquoted, text))
        is_output = token.lastgroup == "redirection" and text != "<"
    return [step for step in found if step.words][:_MAX_STEPS]


def _unquoted(quoted: re.Match[str]) -> str:
    mark, inside = quoted[0][0], quoted[0][1:]
    if mark == "\\":
        return inside
    inside = inside.removesuffix(mark)
    return re.sub(r'\\(["\\$`])', r"\1", inside) if mark == '"' else inside
