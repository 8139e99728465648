"""JSON whose fractions keep their digits, so that an amount passed from job to job is unchanged."""

import json
from typing import Self


class Fraction(float):
    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def loads(data: str | bytes | bytearray) -> object:
    return json.loads(data, parse_float=Fraction)


def dumps(value: object) -> str:
    if isinstance(value, Fraction):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(dumps, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{dumps(name)}: {dumps(item)}' for name, item in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)
