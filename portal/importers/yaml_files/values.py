"""Turns nodes into the values that models take, reading each scalar by the type of its field."""

import difflib
import re
from collections.abc import Collection
from typing import Any

from portal.errors import Invalid
from portal.executor import exact_json
from portal.fields import M, parse
from portal.importers.drafts import Place
from portal.importers.yaml_files.nodes import MAX_DEPTH, Mapping, Node, Scalar, Sequence
from portal.importers.yaml_files.problems import Problems
from portal.importers.yaml_files.shapes import Shape
from portal.importers.yaml_files.syntax_errors import QUOTE_IT

_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,30}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(
    ("false", "no", "off"), False
)
_APOSTROPHE = re.compile(r"(?<=\w)'(?=(s|t|d|m|ll|re|ve)\b)")
# The one list whose items may be any JSON, though its type says text.
_JSON_ITEM = re.compile(r"for_each\.[0-9]+")


def unknown_key(key: str, known: Collection[str]) -> str:
    name = key[:50]
    near = difflib.get_close_matches(name.lower(), known, 1)
    advice = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(known)}."
    return f"There is no key {name!r}. {advice}"


class Entry:
    """One thing that a file defines, such as a job. It remembers the line of each of its keys."""

    def __init__(self, problems: Problems, place: Place, label: str) -> None:
        self.place = place
        self.key_lines: dict[str, int] = {}
        self.has_errors = False
        self._problems = problems
        self._label = label
        self._refused: set[str] = set()

    def place_of(self, path: str) -> Place:
        return self.place.of_field(path, self.key_lines)

    def refuse(self, path: str, message: str, line: int | None = None) -> None:
        self.has_errors = True
        self._refused.add(path.partition(".")[0])
        subject = filter(None, (self._label[:100], path[:100], message))
        place = Place(self.place.file, line) if line else self.place_of(path)
        self._problems.refuse(place, ": ".join(subject))

    def validate(self, model: type[M], data: object) -> M | None:
        """Returns the model, or None if the entry has any error."""
        try:
            parsed = parse(model, data)
        except Invalid as refusal:
            # An error about the whole, or about a key that was refused, may only follow from that.
            explained = {"", *self._refused} if self.has_errors else set()
            for path, message in reversed(refusal.fields.items()):
                if path.partition(".")[0] not in explained:
                    self.refuse(path, message)
            return None
        return None if self.has_errors else parsed

    def read(self, node: Node, shape: Shape, path: str = "") -> Any:
        """Returns the node's value. What is refused reads as None."""
        if isinstance(node, Scalar):
            return self._scalar(node, shape, path)
        if isinstance(node, Mapping) and (shape.fields or shape.values):
            return self._mapping(node, shape, path)
        if isinstance(node, Sequence) and shape.items:
            paths = [f"{path}.{index}" for index in range(len(node.items))]
            items = dict(zip(paths, node.items, strict=True))
            self.key_lines |= {its_path: item.line for its_path, item in items.items()}
            return [self.read(item, shape.items, its_path) for its_path, item in items.items()]
        if _JSON_ITEM.fullmatch(path):
            return self._json(node, path, depth=0)
        advice = (
            " Put text that begins with a bracket in quotes." if shape.scalar == "string" else ""
        )
        self.refuse(path, f"Give {shape.in_words}.{advice}")
        return None

    def _mapping(self, node: Mapping, shape: Shape, path: str) -> dict[str, Any]:
        found = {}
        for key, (line, value) in node.entries.items():
            its_path = f"{path}.{key}" if path else key
            self.key_lines[its_path] = line
            its_shape = shape.values or shape.fields.get(key)
            if its_shape is None:
                self.refuse(path, unknown_key(key, shape.fields), line)
            elif not _asks_for_the_default(value, its_shape):
                found[key] = self.read(value, its_shape, its_path)
        return found

    def _scalar(self, node: Scalar, shape: Shape, path: str) -> Any:
        text = node.text
        if node.comment and shape.scalar == "string":
            self._check_comment(node, path)
        if shape.nullable and node.is_null:
            return None
        if shape.scalar == "string":
            return text
        if shape.scalar == "boolean" and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if shape.scalar in ("integer", "number"):
            if _WHOLE_NUMBER.fullmatch(text):
                return int(text)
            if _NUMBER.fullmatch(text) and (shape.scalar == "number" or float(text).is_integer()):
                return float(text)
        self.refuse(path, f"Give {shape.in_words}.")
        return None

    def _check_comment(self, node: Scalar, path: str) -> None:
        """YAML ends a plain value at a space and a #, even between a shell's quotes."""
        cut_short = "YAML takes a # after a space for a comment"
        text = _APOSTROPHE.sub("", node.text)
        if any(text.count(quote) % 2 and node.comment.count(quote) % 2 for quote in "\"'"):
            self.refuse(path, f"{cut_short}, which cuts this value short. {QUOTE_IT}")
        elif node.comment[1:2].strip():
            self._problems.warn(
                Place(self.place.file, node.line),
                f"{cut_short}, so the value ends there. If the rest belongs to it, put the value "
                "in quotes. If it is a comment, add a space after the #.",
            )

    def _json(self, node: Node, path: str, depth: int) -> Any:
        """No field gives a type in here, so a scalar is text unless JSON would spell it that way."""
        if isinstance(node, Scalar):
            if node.is_plain and _JSON_SCALAR.fullmatch(node.text):
                return exact_json.loads(node.text)
            return self._scalar(node, Shape(scalar="string"), path)
        if depth == MAX_DEPTH:  # aliases can nest deeper than the text does
            self.refuse(path, f"This is nested more than {MAX_DEPTH} deep.")
            return None
        if isinstance(node, Sequence):
            return [self._json(item, path, depth + 1) for item in node.items]
        return {key: self._json(value, path, depth + 1) for key, (_, value) in node.entries.items()}


def _asks_for_the_default(node: Node, shape: Shape) -> bool:
    return shape.has_default and not shape.nullable and isinstance(node, Scalar) and node.is_null
