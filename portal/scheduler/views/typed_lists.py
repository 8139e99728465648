"""Lists and mappings as people type them into a text field. A mistake raises ValueError."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO

from dotenv.parser import parse_stream


def unix_lines(text: str) -> str:
    """A browser sends every line break as CRLF."""
    return text.replace("\r\n", "\n")


def with_commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def tags(text: str) -> list[str]:
    return ["-".join(tag.split()) for tag in re.split("[,;]", text) if tag.strip()]


def numbers(text: str) -> list[int]:
    found: list[int] = []
    for word in words(re.sub(r" ?[-–] ?", "-", text))[:500]:
        if not (match := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", word)):
            raise ValueError(f"{word[:20]!r} is not a number, or a range such as 200-299.")
        low, high = sorted((int(match[1]), int(match[2] or match[1])))
        found += range(low, high + 1)
    return found


def _numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line with its number, apart from blank lines and comments."""
    for number, line in enumerate(unix_lines(text).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line


def _add_once(pairs: dict[str, str], name: str, value: str, line: int) -> None:
    if name in pairs:
        raise ValueError(f"Line {line} gives {name[:40]} a second time.")
    pairs[name] = value


def headers(text: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, line in _numbered_lines(text):
        name, colon, value = line.partition(":")
        if not colon:
            raise ValueError(f"Line {number} has no ':' after its name.")
        _add_once(pairs, name.strip(), value.strip(), number)
    return pairs


def assignments(text: str) -> dict[str, str]:
    """Reads NAME=value lines, whose values hold no quotes or comments."""
    pairs: dict[str, str] = {}
    for number, line in _numbered_lines(text):
        if not (found := re.fullmatch(r"([^=:]*)[=:](.*)", line)):
            raise ValueError(f"Line {number} has no '=' after its name.")
        _add_once(pairs, found[1].strip(), found[2].strip(), number)
    return pairs


def assignments_text(pairs: Mapping[str, object]) -> str:
    return "\n".join(f"{name}={value}" for name, value in pairs.items())


def lines(text: str) -> list[str]:
    return [line.strip() for line in unix_lines(text).split("\n") if line.strip()]


def fields(text: str) -> list[str] | dict[str, str]:
    """Reads lines that each have names, or one name=path. With no path at all, it is a list."""
    pairs: dict[str, str] = {}
    for number, line in enumerate(unix_lines(text).split("\n"), 1):
        name, equals, path = line.partition("=")
        for each in [name.strip()] if equals else words(line):
            _add_once(pairs, each, path.strip() if equals else each, number)
    return pairs if "=" in text else list(pairs)


def fields_text(named: list[str] | dict[str, str]) -> str:
    return assignments_text(named) if isinstance(named, dict) else "\n".join(named)


def amounts(text: str) -> dict[str, int]:
    """Reads a list such as "ledger, cpu=4", in which a name alone means one."""
    found: dict[str, int] = {}
    for part in filter(str.strip, re.split(r"[,;\n]", text)):
        if not (match := re.fullmatch(r"([^\s=:]+)(?:\s*[=:\s]\s*([0-9]{1,9}))?", part.strip())):
            raise ValueError(f"Write {part.strip()[:40]!r} as a name, or like cpu=4.")
        if match[1].lower() in found:
            raise ValueError(f"{match[1][:40]} is given twice.")
        found[match[1].lower()] = int(match[2] or 1)
    return found


def amounts_text(found: dict[str, int]) -> str:
    return with_commas(f"{name}={amount}" for name, amount in found.items())


def items(text: str) -> list[object]:
    """Reads one item a line, or a JSON list."""
    if not text.lstrip().startswith("["):
        return [*lines(text)]
    try:
        listed: list[object] = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError('Give one item a line, or a JSON list such as ["eu", "us"].') from None
    return listed


def items_text(listed: list[str]) -> str:
    text = "\n".join(listed)
    is_plain = listed and not text.startswith("[") and items(text) == listed
    return text if is_plain else json.dumps(listed, ensure_ascii=False)


def headers_text(pairs: dict[str, str]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in pairs.items())


def environment(text: str) -> dict[str, str]:
    """Reads NAME=value lines as a .env file, except that ${NAME} stays as it is."""
    pairs: dict[str, str] = {}
    for name, value, (source, first_line), is_broken in parse_stream(StringIO(unix_lines(text))):
        line = first_line + source.removesuffix(source.lstrip()).count("\n")
        if is_broken:
            raise ValueError(f"Line {line} is not NAME=value. Check its name and its quotes.")
        if name is None:
            continue
        if value is None:
            raise ValueError(f"Line {line} has no '=' after its name.")
        if doubt := _ambiguity(source.partition("=")[2].strip(), value):
            raise ValueError(f"In line {line}, {doubt}")
        _add_once(pairs, name, value, line)
    return pairs


def _ambiguity(written: str, value: str) -> str | None:
    """Finds what a .env file would change, but a person may have meant as it stands."""
    if written.startswith('"'):
        escapes = re.findall(r"\\(.)", written)
        if set(escapes) - set('\\"nr'):
            return "a backslash in quotes may be an escape. Double it, or leave the quotes out."
    elif written.startswith("'"):
        if "\n" in value or not written.startswith(f"'{value}'"):
            return "single quotes hold a line break or an escape. Use double quotes, or none."
    elif written != value:
        return "the # may be a comment or a part of the value. Put the value in quotes."
    return None


def environment_text(env: dict[str, str]) -> str:
    return "\n".join(f"{name}={_quoted(value)}" for name, value in env.items())


def _quoted(value: str) -> str:
    if value.isprintable() and not re.search(r"""^[\s"'#]|\s#|\s$""", value):
        return value
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return f'"{value.translate(str.maketrans(escapes))}"'


def choices(text: str) -> list[object]:
    """Reads as `items` does, except that a single line is split at its commas."""
    is_one_line = len(lines(text)) == 1 and not text.lstrip().startswith("[")
    return items(re.sub("[,;]", "\n", text) if is_one_line else text)


def choices_text(listed: list[str]) -> str:
    text = "\n".join(listed)
    is_plain = not text.startswith("[") and choices(text) == listed
    return text if is_plain else json.dumps(listed, ensure_ascii=False)


def filter_of(text: str) -> dict[str, list[str]]:
    """Reads "field = value" lines. A field that has several lines may have any of their values."""
    found: dict[str, list[str]] = {}
    for number, line in _numbered_lines(text):
        if not (parts := re.fullmatch(r"([^=]*[^=!~<>])==?(.*)", line.strip())):
            raise ValueError(f"Write line {number} like ref = refs/heads/main.")
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", parts[2].strip())
        found.setdefault(parts[1].strip(), []).append(value)
    return found


def filter_text(wanted: Mapping[str, list[str]]) -> str:
    pairs = ((path, value) for path, values in wanted.items() for value in values)
    return "\n".join(
        f'{path} = "{it}"' if it[:1] in "\"'" else f"{path} = {it}" for path, it in pairs
    )
