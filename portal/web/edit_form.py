"""A form that edits something stored, and notices when someone else has saved it meanwhile."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from portal.errors import Conflict
from portal.web.forms import Form


class EditForm(Form):
    """Its template must send the hidden field `replaces`, which says what the page was showing."""

    def __init__(self, saved: Mapping[str, Any] | None = None, posted: bool = True) -> None:
        text = json.dumps(saved, sort_keys=True, default=str)
        self._version = hashlib.sha256(text.encode()).hexdigest()[:16]
        super().__init__({**(saved or {}), "replaces": self._version}, posted)

    def require_current(self) -> None:
        """Refuses, once, a form that would undo a change which its sender has not seen."""
        if self.text("replaces") not in ("", self._version):
            self.values["replaces"] = self._version
            raise Conflict(
                "This has changed since you opened this page. Open it in another tab to see how, "
                "or save again to replace it."
            )
