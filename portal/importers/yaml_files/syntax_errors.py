"""Puts YAML's syntax errors into words that say what to do. None repeats the file's text."""

import re

import yaml

from portal.importers.drafts import Lines, Place

QUOTE_IT = "Put the value in quotes, or write it as a block after |."
# YAML forbids most of these. Its versions disagree on whether the other three end a line.
_FORBIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_NO_BREAK_SPACE = re.compile(r"[ -]*(\w+:)?\xa0")
_MARKED_VALUE = re.compile(r"(?:^ *-|:) +([*&!%@`{\[|>'\"])")


def find_forbidden_character(file: Lines, text: str) -> tuple[Place, str] | None:
    found = _FORBIDDEN.search(text)
    if found is None:
        return None
    code = f"{ord(found[0]):04X}"
    return (
        Place(file.name, text.count("\n", 0, found.start()) + 1),
        f"This line holds the invisible character U+{code}. Remove it, or write \\u{code} "
        "inside double quotes.",
    )


def explain(file: Lines, error: yaml.MarkedYAMLError) -> tuple[Place, str]:
    problem, context = error.problem or "", error.context or ""
    is_unclosed = "quoted scalar" in context and "unexpected" in problem
    # The parser notices these some lines after the mistake.
    is_noticed_late = is_unclosed or "simple key" in context or "flow" in context
    mark = error.context_mark if is_noticed_late else error.problem_mark
    number = min(mark.line + 1, len(file.lines))
    if is_unclosed:
        advice = "The quote that opens on this line is never closed."
    elif odd_space := _line_with_a_no_break_space(file.lines[:number]):
        number = odd_space
        advice = "Replace the no-break space in this line with an ordinary one."
    else:
        advice = _advice(f"{context} {problem}", file.lines[number - 1])
    return Place(file.name, number), f"This is not valid YAML. {advice}"


def _line_with_a_no_break_space(lines: list[str]) -> int | None:
    """Text that is copied from a web page may have one in its indentation, or after a key."""
    found = (number for number, line in enumerate(lines, 1) if _NO_BREAK_SPACE.match(line))
    return next(found, None)


def _advice(problem: str, line: str) -> str:
    if re.match(r" *(- *)?\t", line):
        return "Indent with spaces, not tabs."
    if "escape" in problem or "hexdecimal" in problem:
        return "In double quotes a backslash begins an escape. Use single quotes, or write \\\\."
    if "mapping values" in problem:
        return (
            "If a value holds a colon and a space, put it in quotes. If not, check the indentation."
        )
    if "simple key" in problem:
        return "Write a colon and a space after the key."
    if "flow" in problem:
        return (
            "Close each bracket and separate its items by commas. If it is text, put it in quotes."
        )
    if marked := _MARKED_VALUE.search(line):
        return (
            f"A value that begins with {marked[1]} has a meaning in YAML. If it is text, put all "
            "of it in quotes. If not, check the indentation."
        )
    return "Check the indentation of this line and the one before."
