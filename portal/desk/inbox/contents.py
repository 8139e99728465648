"""The text and the files of an email."""

import base64
import binascii
import mimetypes
import re
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import partial

from portal.desk.inbox import mime
from portal.desk.queries import attachments, reply_tokens
from portal.desk.queries.attachments import File

# A regular expression blocks all of a worker's threads, so only this much text is read.
# Text beyond it is kept as a file.
_MAX_TEXT_BYTES = 500_000
_INLINE_IMAGE = re.compile(rb"data:([\w/+.-]{1,50});base64,([\w+/=\s]+)")
_MAX_TAGS = 30_000  # laying out this many takes about a second
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature")


@dataclass
class Contents:
    texts: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    embedded: list[File] = field(default_factory=list)  # images within the text, such as a logo
    text_bytes: int = 0
    tags: int = 0  # in all of its HTML so far

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (each.strip("\n").rstrip() for each in self.texts)))


def read(message: Message) -> Contents:
    found = Contents()
    _collect(message, found, wants_text=True)
    return found


def _collect(part: Message, found: Contents, wants_text: bool) -> None:
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        children = mime.children_of(part)
        is_choice = part.get_content_subtype() == "alternative"
        # Every version is searched for files, as Apple Mail puts them inside the HTML one.
        chosen = _best_version(children) if is_choice else None
        for child in children:
            _collect(child, found, wants_text and (not is_choice or child is chosen))
    elif _is_text(part):
        if wants_text:
            found.texts.append(_text_of(part, found))
    elif part.get_content_type() not in _SIGNATURES:
        _add_file(part, found)


def _is_text(part: Message) -> bool:
    # A multipart whose boundary is missing has not been divided, and is best shown as it is.
    kind = part.get_content_type()
    is_readable = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    is_attached = part.get_content_disposition() == "attachment" or part.get_filename()
    return is_readable and not is_attached and not part.is_multipart()


def _rank(part: Message) -> int:
    """Lower is better: plain text, then HTML, then a short text that only points to the HTML."""
    if part.get_content_type() != "text/plain":
        return 1
    data = mime.payload_of(part)
    return 2 if len(data) < 300 and re.search(rb"(?i)\bhtml\b", data) else 0


def _best_version(versions: list[Message]) -> Message | None:
    """Returns the plain version, unless that is empty or only says to read the HTML."""
    filled = [
        (_rank(part), index)
        for index, version in enumerate(versions)
        for part in mime.own_parts(version)
        if _is_text(part) and mime.payload_of(part).strip()
    ]
    return versions[min(filled)[1]] if filled else None


def _take_image(found: Contents, match: re.Match[bytes]) -> bytes:
    """Some programs put a pasted picture into the HTML itself."""
    with suppress(binascii.Error):
        if len(found.embedded) < mime.MAX_PARTS and (data := base64.b64decode(match[2])):
            extension = mimetypes.guess_extension(match[1].decode().lower()) or ""
            found.embedded.append(File(f"image{extension}", data))
    return b""


def _text_of(part: Message, found: Contents) -> str:
    whole, is_html = mime.payload_of(part), part.get_content_type() == "text/html"
    if is_html:
        whole = _INLINE_IMAGE.sub(partial(_take_image, found), whole)
    data = whole
    if len(whole) > (room := _MAX_TEXT_BYTES - found.text_bytes):
        data = whole[:room].rstrip(bytes(range(128, 256)))  # not in the middle of a character
        data = data if len(data) > room // 2 else whole[:room]
        name = f"original-text.{'html' if is_html else 'txt'}"
        found.files.append(File(name, reply_tokens.redact_file(whole)))
    found.text_bytes += min(room, len(whole))
    text = mime.decode(data, part.get_content_charset())
    if is_html:
        from portal.desk.inbox import html_text  # lxml takes 4 MB, which most desks never need

        found.tags += text.count("<")
        return html_text.to_text(text) if found.tags <= _MAX_TAGS else html_text.without_tags(text)
    if str(part.get_param("format")).lower() == "flowed":
        return _unflowed(text, str(part.get_param("delsp")).lower() == "yes")
    return text


def _unflowed(text: str, delete_space: bool) -> str:
    """Joins the lines that the sender's program wrapped, each of which ends in a space (RFC 3676)."""
    paragraphs: list[tuple[int, list[str]]] = []
    continues = False
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth, words = len(line) - len(words), words.removeprefix(" ")
        if not continues or paragraphs[-1][0] != depth:
            paragraphs.append((depth, []))
        continues = words.endswith(" ") and words != "-- "
        paragraphs[-1][1].append(words[:-1] if continues and delete_space else words)
    return "\n".join(">" * depth + " " * bool(depth) + "".join(each) for depth, each in paragraphs)


def _add_file(part: Message, found: Contents) -> None:
    kind = part.get_content_type()
    if enclosed := mime.children_of(part):
        data = b"\n".join(each.as_bytes() for each in enclosed)
    else:
        data = mime.payload_of(part)
    name = mime.words(part.get_filename()) or "attachment"
    if not re.search(r"\.\w{1,8}$", name) and kind != "application/octet-stream":
        name += mimetypes.guess_extension(kind) or ""
    is_embedded = part["Content-ID"] and part.get_content_disposition() != "attachment"
    if data:
        (found.embedded if is_embedded else found.files).append(attachments.named(name, data))
