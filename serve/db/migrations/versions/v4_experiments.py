"""Adds experiments, and to each impression its arm and whether it was a fallback."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "newsroom_experiments",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("arms", sa.JSON, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("stopped", sa.Double),
        sa.Column("running", sa.Boolean),
        sa.UniqueConstraint("running", name="newsroom_experiments_one_running"),
    )
    for name in ("experiment", "arm", "fallback"):
        op.add_column("newsroom_impressions", sa.Column(name, sa.Text))
