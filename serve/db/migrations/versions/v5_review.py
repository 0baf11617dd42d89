"""Adds the review queue, the texts that each impression showed, and what pruning must know."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_table(
        "newsroom_descriptions",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("item", sa.Text, nullable=False),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("decided_by", sa.Text),
        sa.Column("product", sa.JSON, nullable=False),
        sa.Column("approved_for", sa.JSON),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("edited", sa.Boolean, nullable=False),
        sa.Column("verdict", sa.JSON),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("written", sa.Double, nullable=False),
        sa.Column("suits", sa.Boolean, nullable=False),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.Column("undo", sa.JSON),
        sa.UniqueConstraint("item", "audience", name="newsroom_descriptions_once"),
        sa.Index("ix_newsroom_descriptions_state_number", "state", "number"),
    )
    op.add_column("newsroom_impressions", sa.Column("descriptions", sa.JSON))
    op.add_column("newsroom_impressions", sa.Column("audience", sa.Text))
    op.add_column("newsroom_experiments", sa.Column("counts", sa.JSON))
    op.create_table(
        "newsroom_in_service",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
    )
