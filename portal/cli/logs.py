"""Logs: JSON lines for a collector, or plain ones on a terminal. Private links are removed."""

import logging
import re
import sys

from portal.runtime.correlation import correlation_id
from portal.settings import load

# structlog loads Rich if it can, for coloured tracebacks that Rota never shows. That takes 7 MB.
_has_rich = sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
import structlog  # noqa: E402
from structlog.typing import EventDict  # noqa: E402

if not _has_rich:
    del sys.modules["rich"]

# gunicorn's own lines go through the same handler as all the rest.
FOR_GUNICORN = {
    "version": 1,
    "disable_existing_loggers": False,
    "root": {},
    "handlers": {},
    "loggers": {
        "gunicorn.error": {"level": "WARNING", "handlers": [], "propagate": True},
        "gunicorn.access": {"level": "WARNING", "handlers": [], "propagate": False},
    },
}

_PRIVATE = re.compile(
    r"(/(?:ticket|queries|welcome|setup|callbacks|triggers|pings)/|\brota_|[?&]code=)[\w.-]{20,}|(://[^/\s:@]*:)[^/\s@]+(?=@)"
)


def scrubbed(text: str) -> str:
    return _PRIVATE.sub(r"\1\2…", text)


def _render_text(_logger: object, _method: str, line: EventDict) -> str:
    # A name with a line break in it must not pass for a line of the log.
    message = "".join(each if each.isprintable() else repr(each)[1:-1] for each in line["event"])
    text = f"{line['timestamp'][11:19]} {line['source']} {line['level']}: {message}"
    return f"{text}\n{line['exception']}" if "exception" in line else text


def start(source: str) -> None:
    as_json = (load().log or ("text" if sys.stderr.isatty() else "json")) == "json"

    def context(_logger: object, _method: str, line: EventDict) -> EventDict:
        line.setdefault("correlation_id", correlation_id.get())
        return {
            name: scrubbed(value) if isinstance(value, str) else value
            for name, value in line.items()
        } | {"source": source}

    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
                context,
            ],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                *(
                    [
                        structlog.processors.EventRenamer("message"),
                        structlog.processors.JSONRenderer(),
                    ]
                    if as_json
                    else [_render_text]
                ),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("portal").setLevel(logging.INFO)
    # On a terminal, a line for each request would bury the messages of `rota up`.
    logging.getLogger("portal.web.tracing").setLevel(logging.INFO if as_json else logging.WARNING)
