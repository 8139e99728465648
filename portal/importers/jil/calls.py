"""An HTTP job, as an HTTP call."""

import re
from typing import Any
from urllib.parse import urlencode

from portal.importers.jil.keys import BadValue, Keys
from portal.importers.jil.variables import GLOBAL, pairs


def read(keys: Keys) -> dict[str, Any]:
    url, action = keys.require("provider_url"), keys.text("method_name")
    method = keys.text("invocation_type").upper() or "POST"
    if method not in ("GET", "POST"):
        raise keys.bad("invocation_type", "Write GET or POST.")
    parameters = [(name, value) for _, name, value in pairs(keys, "j2ee_parameter")]
    texts = [url, action, *(text for pair in parameters for text in pair)]
    if found := re.search(GLOBAL, " ".join(texts)):
        raise BadValue(
            keys.statement.place,
            f"A call cannot read the global {found[0][:60]}. Write its value, or use a secret.",
        )
    if action:
        address, mark, query = url.partition("?")
        url = f"{address.rstrip('/')}/{action.lstrip('/')}{mark}{query}"
    call: dict[str, Any] = {"url": url} if method == "GET" else {"method": method, "url": url}
    if parameters and method == "GET":
        call["url"] += ("&" if "?" in url else "?") + urlencode(parameters)
    elif parameters:
        call["headers"] = {"Content-Type": "application/x-www-form-urlencoded"}
        call["body"] = urlencode(parameters)
    keys.approximate(
        "provider_url",
        "One of Rota's workers now makes this call, and any 2xx answer is a success. Check that "
        "the job's pool can reach the address.",
    )
    return {"http": call}
