"""Makes links of the addresses in a text. Jinja's urlize takes quadratic time on a long word."""

import re

from markupsafe import Markup, escape

_LINK = re.compile(
    r"\[(?P<label>[^\[\]\n]{1,200})\]\((?P<target>(?:https?://|mailto:|tel:)[^\s()]{1,2000})\)"
    r"|(?<![\w.@/-])(?P<web>(?:https?://|www\.)\w[^\s<>\"]*)"
    r"|(?<![\w.+-])(?P<email>[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})",
    re.IGNORECASE,
)
_PUNCTUATION = ".,;:!?'’”"
_ANCHOR = Markup('<a href="{}" target="_blank" rel="noopener noreferrer">{}</a>')


def _anchor(match: re.Match[str]) -> Markup:
    if match["label"]:
        return _ANCHOR.format(match["target"], match["label"])
    if match["email"]:
        return _ANCHOR.format(f"mailto:{match[0]}", match[0])
    # The sentence's own punctuation is not part of the address.
    address = match[0].rstrip(_PUNCTUATION)
    for opening, closing in (("(", ")"), ("[", "]")):
        unmatched = address.count(closing) - address.count(opening)
        at_the_end = len(address) - len(address.rstrip(closing))
        address = address[: len(address) - max(0, min(unmatched, at_the_end))].rstrip(_PUNCTUATION)
    scheme = "https://" if address.lower().startswith("www.") else ""
    return _ANCHOR.format(scheme + address, address) + match[0][len(address) :]


def with_links(text: str) -> Markup:
    """Escapes the text, and links its web and email addresses and each [label](address)."""
    parts, end = [], 0
    for match in _LINK.finditer(text):
        parts += [escape(text[end : match.start()]), _anchor(match)]
        end = match.end()
    return Markup("").join([*parts, escape(text[end:])])
