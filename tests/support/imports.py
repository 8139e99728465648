"""Reading crontabs and JIL with no database."""

from datetime import date

from portal.importers.drafts import Reading
from portal.importers.reading import File, read_import

TODAY = date(2027, 3, 1)


def read(texts, zone=None, system=None, **more):
    """`texts` is one text, or a text for each file's name."""
    texts = {"": texts} if isinstance(texts, str) else texts
    files = [File.model_construct(name=name, text=text) for name, text in texts.items()]
    return read_import(files, Reading(more.pop("today", TODAY), zone, **more), system)
