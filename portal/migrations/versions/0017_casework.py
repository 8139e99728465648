"""Add incoming email, reservations, merging, saved replies, service levels and the desk's logo.

Of the stored queries, only those that still await their first reply are measured against targets.
Nothing records for how long the others were waiting for their customers.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WORD = sa.String(32)


def upgrade() -> None:
    _queries()
    _fill_queries()
    _desk()
    _incoming_mail()
    _outbox()


def _add(table: str, kind: sa.types.TypeEngine[Any], *names: str) -> None:
    for name in names:
        op.add_column(table, sa.Column(name, kind))


def _partial_index(name: str, table: str, column: str, where: str, unique: bool = False) -> None:
    clause = sa.text(where)
    op.create_index(
        name, table, [column], unique=unique, sqlite_where=clause, postgresql_where=clause
    )


def _queries() -> None:
    for name in ("by_email", "bounce_unseen", "link_trusted", "snoozed"):
        op.add_column(
            "queries", sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)
        )
    _add("queries", sa.Text(), "full_body", "reply_token", "disown_token", "bounce")
    _add("queries", sa.JSON(), "mail_ids", "excluded", "clock_spans")
    _add("queries", ID, "failed_mail_id", "merged_into", "advisor_id")
    _add("queries", sa.DateTime(), "link_frozen_at", "reserved_until", "first_due_at")
    _add("queries", sa.DateTime(), "clock_from", "first_replied_at")
    _add("queries", sa.Double(), "clock_seconds", "first_reply_seconds")
    _add("queries", sa.Double(), "first_reply_target", "resolution_target")
    _partial_index(
        "uq_queries_reply_token", "queries", "reply_token", "reply_token IS NOT NULL", unique=True
    )
    _partial_index("ix_queries_merged", "queries", "merged_into", "merged_into IS NOT NULL")
    _partial_index("ix_queries_bounced", "queries", "advisor_id", "bounce_unseen")
    _add("query_messages", sa.Text(), "full_text")
    _add("query_messages", ID, "merged_from")


def _fill_queries() -> None:
    op.execute(
        """
        UPDATE queries SET
            link_trusted = email_confirmed_at IS NOT NULL,
            first_due_at = CASE
                WHEN not_before > posted_at AND not_before <= first_started_at THEN not_before
            END,
            advisor_id = (
                SELECT advisor_id FROM assignments
                WHERE query_number = number AND started_at IS NOT NULL ORDER BY id DESC LIMIT 1
            ),
            first_replied_at = (
                SELECT min(at) FROM query_messages
                WHERE query_number = number AND voice IN ('reply', 'answer')
            )
        """
    )
    op.execute(
        """
        UPDATE queries SET
            clock_seconds = 0,
            clock_from = CASE WHEN not_before > posted_at THEN not_before ELSE posted_at END
        WHERE state IN ('waiting', 'offered', 'in_progress') AND first_replied_at IS NULL
        """
    )


def _desk() -> None:
    _add("desk", sa.LargeBinary(), "logo")
    _add("desk", sa.Text(), "logo_type")
    _add("topics", sa.Double(), "first_reply_hours", "resolution_hours")
    op.create_table(
        "saved_replies",
        sa.Column("id", ID, nullable=False),
        sa.Column("owner_id", ID),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_saved_replies"),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name="fk_saved_replies_owner_id"),
        sqlite_autoincrement=True,
    )


def _incoming_mail() -> None:
    op.create_table(
        "incoming_mail",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("query_number", ID),
        sa.Column("sender", sa.Text()),
        sa.Column("author", sa.Text()),
        sa.Column("subject", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("size", ID),
        sa.Column("is_cut", sa.Boolean(), nullable=False),
        sa.Column("raw", sa.LargeBinary()),  # last, so that SQLite need not read past it
        sa.PrimaryKeyConstraint("id", name="pk_incoming_mail"),
        sa.UniqueConstraint("digest", name="uq_incoming_mail_digest"),
        sqlite_autoincrement=True,
    )
    for columns in (["state", "id"], ["sender"], ["author", "received_at"], ["query_number"]):
        op.create_index(f"ix_incoming_mail_{'_'.join(columns)}", "incoming_mail", columns)
    op.create_table(
        "mailbox",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("checked_at", sa.DateTime()),
        sa.Column("problem", sa.Text()),
        sa.Column("folder", sa.Text()),
        sa.Column("began_at", sa.DateTime()),
        sa.Column("oldest_at", sa.DateTime()),
        sa.Column("uid_validity", ID),
        sa.Column("backlog_end", ID, nullable=False),
        sa.Column("next_uid", ID, nullable=False),
        sa.Column("sealed", sa.LargeBinary()),
        sa.Column("token_origin", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_mailbox"),
    )
    op.create_table(
        "mailbox_copies",
        sa.Column("uid", ID, autoincrement=False, nullable=False),
        sa.Column("mail_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("uid", name="pk_mailbox_copies"),
        sa.ForeignKeyConstraint(
            ["mail_id"], ["incoming_mail.id"], name="fk_mailbox_copies_mail_id"
        ),
    )
    op.create_index("ix_mailbox_copies_mail_id", "mailbox_copies", ["mail_id"])


def _outbox() -> None:
    _add("outbox", sa.JSON(), "headers")
    _add("outbox", sa.Text(), "sender")
    op.create_table(
        "outbox_files",
        sa.Column("id", ID, nullable=False),
        sa.Column("message_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_outbox_files"),
        sa.ForeignKeyConstraint(
            ["message_id"], ["outbox.id"], name="fk_outbox_files_message_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_outbox_files_message_id", "outbox_files", ["message_id"])
