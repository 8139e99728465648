"""Finds what is new in an email, apart from the history that it quotes and its signature.

This is a guess, so the whole text is always kept too. It works line by line, in time that grows
only with the text's length. The regular expressions of mail-parser-reply do not.
"""

import re
from itertools import groupby

_LONGEST_MARKER = 300  # a longer line is prose
_SIGNATURE_MARK = "-- "
_CONTEXT_LINES = 6  # of a quotation that the sender answers within the text

_FROM = "from|von|de|da|van|från|fra|od|lähettäjä|feladó|kimden|от|від|από|差出人|发件人|寄件者|보낸 사람"
_FROM_LINE = re.compile(rf"\*?({_FROM}) ?[:\uff1a]", re.IGNORECASE)
_HEADER_LINE = re.compile(r"\*?[^\W\d][\w -]{0,20}[:\uff1a]")
_SUBJECT_LINE = re.compile(
    r"\*?(subject|betreff|objet|asunto|oggetto|onderwerp|assunto|ämne|emne|temat|тема|件名|主题|제목)",
    re.IGNORECASE,
)
_WROTE = re.compile(
    r"\b(wrote|schrieb|a écrit|escribió|ha scritto|schreef|skrev|escreveu|napisał|pisze|napsal"
    r"|kirjoitti|пишет|написал)|写道"
)
_TIME = re.compile(r"\d[:.h]\d\d")
_DATE = re.compile(r"\b20\d\d\b|\d:\d\d|\d[/.]\d\d?[/.]\d\d")
_RULE = re.compile(r"[_=-]{10,}")
_ORIGINAL = re.compile(
    r"-{2,} ?(original (message|mail)|ursprüngliche nachricht|message d.origine|mensaje original"
    r"|messaggio originale|oorspronkelijk bericht|mensagem original|исходное сообщение) ?-{2,}",
    re.IGNORECASE,
)
_FORWARDED = re.compile(r"[- ]*(begin )?forwarded message[-: ]*", re.IGNORECASE)
_SENT_FROM = re.compile(
    r"(sent from (my|outlook|yahoo|mail for)|get outlook for|von meinem \w+ gesendet"
    r"|envoyé de mon|enviado desde mi|inviato da|verzonden vanaf mijn)(\s+\S+){0,4}",
    re.IGNORECASE,
)


def _is_quoted(line: str) -> bool:
    return line.startswith(">")


def _starts_history(lines: list[str], index: int) -> bool:
    """Outlook marks no quotation. It puts the earlier email's headers above its text."""
    line = lines[index].strip()
    if len(line) > _LONGEST_MARKER:
        return False
    if _ORIGINAL.fullmatch(line):
        return True
    if not _FROM_LINE.match(line):
        return False
    following = [each.strip()[:_LONGEST_MARKER] for each in lines[index + 1 : index + 7]]
    headers = [each for each in following if _HEADER_LINE.match(each)]
    # A journey may have "From:", "To:" and a time too. An email also has an address or a subject.
    is_an_email = len(headers) >= 2 and ("@" in line or any(map(_SUBJECT_LINE.match, headers)))
    return is_an_email and any(map(_TIME.search, headers))


def _without_attribution(lines: list[str]) -> list[str]:
    """Drops a last line such as "On Monday at 09:12, A <a@example.com> wrote:"."""
    lines = _trimmed(lines)
    for length in (1, 2):  # Gmail wraps it
        last = " ".join(lines[-length:])
        if len(last) > _LONGEST_MARKER or not all(lines[-length:]):
            break
        is_dated = _DATE.search(lines[-length:][0] if lines else "")
        names_a_writer = "@" in last or _WROTE.search(last)
        if is_dated and names_a_writer and last.rstrip().endswith((":", "\uff1a", ">")):
            return _trimmed(lines[:-length])
    return _trimmed(lines[:-1]) if lines and lines[-1].endswith(" wrote:") else lines


def _trimmed(lines: list[str]) -> list[str]:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _is_signature(lines: list[str]) -> bool:
    """The standard mark ends in a space. Some programs drop that, but people also type "--"."""
    mark, *rest = _trimmed(lines)
    if mark == _SIGNATURE_MARK:
        return len(rest) <= 20
    return len(rest) <= 8 and not any(len(line) > 60 or line.endswith(("?", ".")) for line in rest)


def _without_signature(lines: list[str]) -> list[str]:
    marks = [index for index, line in enumerate(lines) if line in ("--", _SIGNATURE_MARK)]
    lines = _trimmed(lines[: marks[-1]] if marks and _is_signature(lines[marks[-1] :]) else lines)
    while lines and (_RULE.fullmatch(last := lines[-1].strip()) or _SENT_FROM.fullmatch(last)):
        lines.pop()
        while lines and not lines[-1]:
            lines.pop()
    return lines


def new_text(text: str, is_reply: bool = True) -> str:
    """Returns what the sender wrote. What they forward is not history, so it is left in."""
    lines = [line if line == _SIGNATURE_MARK else line.rstrip() for line in text.split("\n")]
    if any(_FORWARDED.fullmatch(line[:_LONGEST_MARKER]) for line in lines[:50]):
        return text.strip()
    end = next((index for index in range(len(lines)) if _starts_history(lines, index)), None)
    blocks: list[tuple[bool, list[str]]] = []
    for is_quoted, group in groupby(lines[:end], _is_quoted):
        block = list(group)
        if is_quoted and blocks and blocks[-1][0]:
            blocks[-1][1].extend(block)
        elif any(block):
            blocks.append((is_quoted, block))
    own = [
        _without_signature(_without_attribution(block) if index + 1 < len(blocks) else block)
        for index, (_, block) in enumerate(blocks)
    ]
    paragraphs = []
    for index, (is_quoted, block) in enumerate(blocks):
        is_answered = index + 1 < len(blocks) and bool(own[index + 1])
        # In a new email, ">" may mark something that the sender has pasted.
        before = blocks[index - 1][1] if index and is_quoted else []
        has_attribution = _without_attribution(before) != _trimmed(before) or _WROTE.search(
            block[0]
        )
        if not is_quoted:
            paragraphs.append("\n".join(own[index]))
        elif (is_answered and len(block) <= _CONTEXT_LINES) or not (is_reply or has_attribution):
            paragraphs.append("\n".join(block))
    return "\n\n".join(filter(None, paragraphs)) or text.strip()
