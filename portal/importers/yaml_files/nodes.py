"""Parses YAML into nodes that know their lines. Every scalar stays text, as it was written.

PyYAML's own composer recurses in C and puts no bound on aliases, so this works from its events.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

from portal.errors import Invalid
from portal.importers.drafts import Lines, Place
from portal.importers.limits import limit_jobs
from portal.importers.yaml_files import syntax_errors
from portal.importers.yaml_files.problems import Problems, given_twice
from portal.importers.yaml_files.syntax_errors import QUOTE_IT

MAX_DEPTH = 30
# These are for all the files together, and an alias counts as all that it stands for.
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 50_000_000

# The C parser is ten times as fast, but a PyYAML that was built from source may lack it.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TEXT_TAG = "tag:yaml.org,2002:str"
_COMMENT = re.compile(r"[ \t]+(#.*)")
_COLON = re.compile(r"[ \t]*:")


@dataclass(slots=True)
class Scalar:
    line: int
    text: str
    is_plain: bool  # it has no quotes, and is not a block
    comment: str = ""  # that follows a plain scalar on its line

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.text in ("", "~", "null", "Null", "NULL")


@dataclass(slots=True)
class Sequence:
    line: int
    items: "list[Node]" = field(default_factory=list)


@dataclass(slots=True)
class Mapping:
    line: int
    entries: "dict[str, tuple[int, Node]]" = field(default_factory=dict)  # with each key's line


Node = Scalar | Sequence | Mapping


class _Size(NamedTuple):
    values: int
    characters: int


@dataclass(slots=True)
class _Open:
    """A list or a mapping whose end has not come yet."""

    node: Sequence | Mapping
    anchor: str | None
    size_before: _Size
    in_brackets: bool
    key: Scalar | None = None  # that waits for its value
    merged: list[Mapping] = field(default_factory=list)


class _Unreadable(Exception):
    """Has a line and a message. The rest of the file cannot be read."""


class Parser:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._values = self._characters = 0
        self._file = Lines("", [])
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Node, _Size]] = {}

    def documents(self, file: Lines) -> Iterator[Node]:
        """Yields a file's documents, as far as its first syntax error."""
        self._file, self._open = file, []
        # A block at the end must read the same whether or not an editor ends its last line.
        text = "\n".join(file.lines).removesuffix("\n") + "\n"
        if forbidden := syntax_errors.find_forbidden_character(file, text):
            self._problems.refuse(*forbidden)
            return
        try:
            for event in yaml.parse(text, _LOADER):
                node = self._finished_by(event)
                if node and self._open:
                    self._add(node)
                elif node:
                    yield node
        except yaml.MarkedYAMLError as error:
            self._problems.refuse(*syntax_errors.explain(file, error))
        except _Unreadable as error:
            line, message = error.args
            self._refuse(line, message)

    def _finished_by(self, event: yaml.Event) -> Node | None:
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event)
        if isinstance(event, yaml.CollectionStartEvent):
            self._begin(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            return self._end()
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._anchors = {}
        return None

    def _scalar(self, event: yaml.ScalarEvent) -> Scalar:
        node = Scalar(event.start_mark.line + 1, event.value, not (event.style or event.tag))
        if "\0" in node.text:
            raise _Unreadable(node.line, "Remove the NUL character: it cannot be stored.")
        if event.tag not in (None, _TEXT_TAG):
            self._refuse_tag(node.line)
        if node.is_plain and (comment := self._following(event, _COMMENT)):
            node.comment = comment[1]
        parent = self._open[-1] if self._open else None
        is_a_key = parent and isinstance(parent.node, Mapping) and parent.key is None
        # YAML reads {A: x,y} as two keys, and gives the second no value.
        if parent and is_a_key and parent.in_brackets and not self._following(event, _COLON):
            raise _Unreadable(
                node.line,
                "Inside { }, a key needs a colon and a space, and a comma ends a value. "
                "Put text that holds a comma or a brace in quotes.",
            )
        characters = len(node.text) + len(node.comment)
        self._count(1, characters)
        if event.anchor:
            self._anchors[event.anchor] = (node, _Size(1, characters))
        return node

    def _following(self, event: yaml.Event, pattern: re.Pattern[str]) -> re.Match[str] | None:
        mark, lines = event.end_mark, self._file.lines
        return pattern.match(lines[mark.line], mark.column) if mark.line < len(lines) else None

    def _begin(self, event: yaml.CollectionStartEvent) -> None:
        line = event.start_mark.line + 1
        if len(self._open) == MAX_DEPTH:
            raise _Unreadable(line, f"This is nested more than {MAX_DEPTH} deep.")
        self._require_a_value_here(line)
        if event.tag:
            self._refuse_tag(line)
        node = Mapping(line) if isinstance(event, yaml.MappingStartEvent) else Sequence(line)
        size = _Size(self._values, self._characters)
        self._open.append(_Open(node, event.anchor, size, event.flow_style))
        self._count(1, 0)

    def _require_a_value_here(self, line: int) -> None:
        if self._open and isinstance(self._open[-1].node, Mapping) and not self._open[-1].key:
            message = "A key must be text. Put a value that begins with {{ or [ in quotes."
            raise _Unreadable(line, message)

    def _end(self) -> Node:
        ended = self._open.pop()
        if isinstance(ended.node, Mapping):
            for source in ended.merged:
                for key, entry in source.entries.items():
                    ended.node.entries.setdefault(key, entry)
        if ended.anchor:
            values, characters = ended.size_before
            size = _Size(self._values - values, self._characters - characters)
            self._anchors[ended.anchor] = (ended.node, size)
        return ended.node

    def _alias(self, event: yaml.AliasEvent) -> Node:
        line = event.start_mark.line + 1
        if event.anchor not in self._anchors:
            raise _Unreadable(
                line,
                "A value that begins with * is an alias, but no anchor of that name ends above it "
                "in this document. If it is text, put it in quotes.",
            )
        node, size = self._anchors[event.anchor]
        if not isinstance(node, Scalar):
            self._require_a_value_here(line)
        self._count(*size)
        return node

    def _add(self, node: Node) -> None:
        parent = self._open[-1]
        if isinstance(parent.node, Sequence):
            parent.node.items.append(node)
            section = self._open[0].key
            if len(self._open) == 2 and section and section.text == "jobs":
                limit_jobs(len(parent.node.items))  # without waiting for the document's end
        elif parent.key is None:
            assert isinstance(node, Scalar)
            parent.key = node
        else:
            key, parent.key = parent.key, None
            if key.text == "<<" and key.is_plain:
                parent.merged += self._merge_sources(key.line, node, parent)
            elif key.text in parent.node.entries:
                first = Place(self._file.name, parent.node.entries[key.text][0])
                self._refuse(key.line, given_twice(f"The key {key.text[:50]!r}", first))
            else:
                parent.node.entries[key.text] = (key.line, node)

    def _merge_sources(self, line: int, node: Node, parent: _Open) -> list[Mapping]:
        given = node.items if isinstance(node, Sequence) else [node]
        sources = [each for each in given if isinstance(each, Mapping)]
        if parent.merged or len(sources) < len(given):
            self._refuse(line, "Give << once, with aliases of mappings, as in <<: [*one, *other].")
        return sources

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise Invalid(
                f"{self._file.name or 'The text'} goes past the limit of {MAX_VALUES:,} keys and "
                f"values, or {MAX_CHARACTERS:,} characters. An alias counts as all that it stands "
                "for. Split the files.",
                "text",
            )

    def _refuse_tag(self, line: int) -> None:
        self._refuse(
            line, f"A value that begins with ! is a tag, which Rota does not read. {QUOTE_IT}"
        )

    def _refuse(self, line: int, message: str) -> None:
        self._problems.refuse(Place(self._file.name, line), message)
