"""The kinds of payload that the executor can start, one module for each.

Each checks its fields, and turns into a plain `Program` or `Call` as its run is claimed. The executor
knows only those two, so an agent does not load this package, and needs no change for a new kind.

To add a kind, write a module like `file_wait.py` (a process) or `http.py` (no process), add its
class to the union below, and add its fields to the job form. The API's job body, the stored
versions, their diffs, the reading of the form and the grant check all follow from the class.
"""

from portal.executor.payloads.command import CommandPayload
from portal.executor.payloads.file_wait import FilePayload
from portal.executor.payloads.http import HttpPayload

ExecutablePayload = CommandPayload | HttpPayload | FilePayload
