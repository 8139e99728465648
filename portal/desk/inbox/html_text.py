"""Turns an email's HTML into text, with quoted passages marked by ">" as in plain email."""

import re
from html import unescape

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml import etree, html

_QUOTE_BEGINS, _QUOTE_ENDS = "\ue000", "\ue001"  # characters for private use
_DEEPEST_QUOTE = 5
# inscriptis pads a table's cells and indents its lists, which can make a small text enormous.
_FLATTENED = {"table": "div", "tr": "div", "ul": "div", "ol": "div", "td": "span", "th": "span"}
_CONFIG = ParserConfig(css=CSS_PROFILES["strict"])


def _simplify(element: html.HtmlElement) -> None:
    tag, link = element.tag, element.get("href", "").strip()
    is_preformatted = re.search(r"white-space: ?pre", element.get("style", ""))
    element.attrib.clear()
    element.tag = "pre" if is_preformatted and tag == "div" else _FLATTENED.get(tag, tag)
    if tag in ("td", "th"):
        element.tail = f" {element.tail or ''}"
    elif tag == "li":
        element.tag, element.text = "div", f"* {element.text or ''}"
    elif tag == "blockquote":
        element.tag = "div"
        element.addprevious(_line(_QUOTE_BEGINS))
        end = _line(_QUOTE_ENDS)
        end.tail, element.tail = element.tail, None
        element.addnext(end)
    elif tag == "a" and link.startswith(("http://", "https://")):
        shown = "".join(element.itertext()).strip()
        if shown and shown.rstrip("/") != link.rstrip("/"):
            element.tail = f" <{link}>{element.tail or ''}"


def _line(text: str) -> html.HtmlElement:
    element = html.Element("div")
    element.text = text
    return element


def without_tags(markup: str) -> str:
    """A rough and quick reading, for HTML that is too large or too broken to lay out."""
    markup = re.sub(r"<(?:style|script)\b[^<>]*>[^<]*", "", markup, flags=re.IGNORECASE)
    lines = re.sub(r"<(?:br|p|div|tr|li)\b[^<>]*>", "\n", markup, flags=re.IGNORECASE)
    return re.sub(r"\n{3,}", "\n\n", unescape(re.sub(r"<[^<>]*>", "", lines)))


def to_text(markup: str) -> str:
    """Nothing that the HTML refers to is fetched, and text that it hides is shown."""
    try:
        return _laid_out(markup)
    except ValueError:
        return without_tags(markup)


def _laid_out(markup: str) -> str:
    # lxml refuses control characters.
    markup = re.sub(f"[\0-\x08\x0b-\x1f\ufffe\uffff{_QUOTE_BEGINS}{_QUOTE_ENDS}]", "", markup)
    # A reply often encloses a whole document, and lxml would stop reading at the end of that.
    markup = re.sub(r"</(?:html|body)\s{0,9}>", "", markup, flags=re.IGNORECASE)
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    root = etree.fromstring(f"<html><body>{markup}".encode(), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise ValueError("lxml has stopped before the end, as it does when tags are nested deeply.")
    for element in list(root.iter()):
        _simplify(element)
    lines, depth = [], 0
    for line in Inscriptis(root, _CONFIG).get_text().replace("\xa0", " ").split("\n"):
        if line.strip() in (_QUOTE_BEGINS, _QUOTE_ENDS):
            depth += 1 if _QUOTE_BEGINS in line else -1
        else:
            lines.append(("> " * min(depth, _DEEPEST_QUOTE) + line).rstrip())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
