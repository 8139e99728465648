"""The dates for which a job will run as soon as the rest of its condition is met."""

import uuid
from datetime import date, datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model


class PendingDate(Model):
    """A date for which a job's `date` terms are met, while another of its terms is still false."""

    __tablename__ = "pending_dates"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    business_date: Mapped[date] = mapped_column(primary_key=True)
    date_is_chosen: Mapped[bool]
    future_until: Mapped[datetime | None]
    origin_slot: Mapped[datetime | None]
    along_from: Mapped[uuid.UUID | None]
