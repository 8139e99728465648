import hashlib
import json

import msgspec

from portal.agent import protocol

MESSAGES = ("Enrol", "Start", "Poll", "Report", "Answer", "Identity", "Work")
FINGERPRINTS = {1: "e9560a259cd296d8", 2: "b98de060c6cdac6c"}


def shape_of(schema):
    if isinstance(schema, dict):
        return {key: shape_of(value) for key, value in schema.items() if key != "description"}
    return [shape_of(each) for each in schema] if isinstance(schema, list) else schema


def test_a_change_to_a_message_comes_with_a_new_protocol_number():
    """If this fails, raise PROTOCOL, add its fingerprint here, and say so in the changelog."""
    _, schemas = msgspec.json.schema_components([getattr(protocol, name) for name in MESSAGES])
    shapes = json.dumps(shape_of(schemas), sort_keys=True).encode()
    assert hashlib.sha256(shapes).hexdigest()[:16] == FINGERPRINTS[protocol.PROTOCOL]
