"""Files that go to the browser."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from defusedcsv import csv
from flask import Response, send_file, stream_with_context


def csv_download(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    """Streams a CSV file, and escapes any cell that a spreadsheet would take for a formula."""

    def lines() -> Iterator[str]:
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        yield "\ufeff"  # without this, Excel misreads UTF-8
        for row in chain([header], rows):
            writer.writerow(row)
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()

    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(stream_with_context(lines()), mimetype="text/csv", headers=headers)


def download(name: str, data: bytes) -> Response:
    """Sends a file as an attachment, so that the browser never displays it, whatever it holds."""
    return send_file(io.BytesIO(data), "application/octet-stream", True, name)
