"""Adds the recent erasures, which keep an answer that was under way from logging its reader again."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "newsroom_erasures",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
    )
