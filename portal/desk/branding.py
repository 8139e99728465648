"""The logo and the colour of the desk's public pages."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import filetype

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db
from portal.desk import locking
from portal.desk.models import Desk
from portal.errors import Invalid

MAX_LOGO_BYTES = 2**20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

MIN_CONTRAST = 4.5  # what WCAG 2 asks of ordinary text at level AA
BLACK, WHITE = "#000000", "#ffffff"
# Of the backgrounds that a link can lie on, the ones nearest to its own lightness.
_DARKEST_LIGHT, _LIGHTEST_DARK = "#e4e6e9", "#364252"


class Logo(NamedTuple):
    data: bytes
    media_type: str


def read_logo(data: bytes) -> Logo:
    if len(data) > MAX_LOGO_BYTES:
        raise Invalid(f"The logo is over the limit of {MAX_LOGO_BYTES // 2**20} MB.", "logo")
    if (kind := filetype.guess_mime(data) if data else None) in _IMAGE_TYPES:
        return Logo(data, str(kind))
    from lxml import etree

    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
        if root.tag == "{http://www.w3.org/2000/svg}svg":
            return Logo(data, "image/svg+xml")
    raise Invalid("This is not a PNG, JPEG, GIF, WebP or SVG image.", "logo")


def set_logo(actor: User, logo: Logo | None, now: datetime) -> bool:
    """Stores the logo or, given None, removes it. Returns whether anything changed."""
    data, kind = logo or (None, None)
    with locking.locked() as desk:
        if changed := desk.logo != data:
            desk.logo, desk.logo_type = data, kind
            audit.record(actor, "desk.settings_changed", "the public page", now, "logo")
    return changed


def has_logo() -> bool:
    desk = db.session.get(Desk, 1)
    return bool(desk and desk.logo_type)


def _channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def _luminance(colour: str) -> float:
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
        for part in (channel / 255 for channel in _channels(colour))
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(first: str, second: str) -> float:
    darker, lighter = sorted(map(_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def _mixed(colour: str, other: str, share: float) -> str:
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(ours + (theirs - ours) * share) for ours, theirs in pairs).hex()


def _readable_on(background: str, colour: str, towards: str) -> str:
    """Returns the colour, moved towards black or white only as far as it has to be."""
    shades = (_mixed(colour, towards, step / 50) for step in range(51))
    return next(shade for shade in shades if contrast(shade, background) >= MIN_CONTRAST)


def palette(colour: str) -> dict[str, str]:
    """Returns the colours that follow from the desk's. Buttons keep it exactly."""
    text = max((WHITE, BLACK), key=lambda each: contrast(each, colour))
    return {
        "button": colour,
        "button_text": text,
        "button_hover": _mixed(colour, BLACK if text == WHITE else WHITE, 0.15),
        "link_on_light": _readable_on(_DARKEST_LIGHT, colour, BLACK),
        "link_on_dark": _readable_on(_LIGHTEST_DARK, colour, WHITE),
    }
