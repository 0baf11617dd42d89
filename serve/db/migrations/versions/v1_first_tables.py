"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _article() -> list[sa.Column]:
    return [
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("title", "category", "abstract")),
        sa.Column("published", sa.Double),
    ]


def upgrade() -> None:
    op.create_table(
        "newsroom_items",
        *_article(),
        sa.Column("expires", sa.Double),
        sa.Column("retracted", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )
    op.bulk_insert(
        op.create_table("newsroom_revision", sa.Column("last", sa.BigInteger, nullable=False)), [{"last": 0}]
    )
    op.create_table(
        "newsroom_vectors",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "newsroom_clicks",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("reader", "item")),
        sa.Column("impression", sa.Text, index=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("period", sa.BigInteger, nullable=False, index=True),
        sa.UniqueConstraint("reader", "time", "item", name="newsroom_clicks_once"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "newsroom_impressions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("reader", sa.Text, index=True),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("model", sa.Text, nullable=False),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("history", "shown")),
    )
    op.create_table("newsroom_logged_articles", *_article())
    op.create_table(
        "newsroom_showings",
        sa.Column("period", sa.BigInteger, primary_key=True),
        sa.Column("item", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("shown", "attention")),
    )
