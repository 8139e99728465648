"""Add teams' private alert addresses, and give a name to the URL of each team's rule.

A rule keeps its own copy of the URL, and its new column may be null, so processes of the release
before can go on adding rules and sending alerts.
"""

import base64
from collections import Counter
from contextlib import suppress

import sqlalchemy as sa
from alembic import op
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from flask import current_app

revision = "0012"
down_revision = "0011"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    team = sa.ForeignKey("teams.id", name="fk_alert_addresses_team_id")
    addresses = op.create_table(
        "alert_addresses",
        sa.Column("team_id", ID, team, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("channel", sa.String(32), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("team_id", "name", name="pk_alert_addresses"),
    )
    op.add_column("alert_rules", sa.Column("address", sa.Text()))
    _name_stored_urls(addresses)


def _name_stored_urls(addresses: sa.Table) -> None:
    connection = op.get_bind()
    stored = sa.text(
        "SELECT id, team_id, channel, target, sealed FROM alert_rules "
        "WHERE team_id IS NOT NULL AND sealed IS NOT NULL ORDER BY id"
    )
    set_name = sa.text("UPDATE alert_rules SET address = :name WHERE id = :id")
    names: dict[tuple[int, str, bytes], str] = {}
    used: Counter[tuple[int, str]] = Counter()
    for rule_id, team_id, channel, target, sealed in connection.execute(stored).all():
        url = (team_id, channel, _decrypted(sealed))
        if url not in names:
            scheme = target.partition(":")[0]
            stem = scheme if channel == "apprise" and scheme != "https" else channel
            used[team_id, stem] += 1
            number = used[team_id, stem]
            names[url] = stem if number == 1 else f"{stem}-{number}"
            row = {"team_id": team_id, "channel": channel, "target": target, "sealed": sealed}
            connection.execute(addresses.insert(), row | {"name": names[url]})
        connection.execute(set_name, {"name": names[url], "id": rule_id})


def _decrypted(sealed: bytes) -> bytes:
    """Without the right key it stays encrypted, so its rule gets an address of its own."""
    config = current_app.config["ROTA"]
    if config.has_key():
        key = HKDF(SHA256(), 32, salt=None, info=b"rota secrets").derive(config.key().encode())
        with suppress(InvalidToken):
            return Fernet(base64.urlsafe_b64encode(key)).decrypt(sealed)
    return sealed
