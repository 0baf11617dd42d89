"""Adds items' details, typed and anonymous clicks, and what the log keeps of how each list was made."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("url", "image"):
        op.add_column("newsroom_items", sa.Column(name, sa.Text, nullable=False, server_default=""))
    for name, empty in (("tags", "[]"), ("attributes", "{}")):
        op.add_column("newsroom_items", sa.Column(name, sa.JSON, nullable=False, server_default=empty))

    op.add_column("newsroom_logged_articles", sa.Column("one_off", sa.Boolean))
    op.add_column("newsroom_showings", sa.Column("listed", sa.Double, nullable=False, server_default="0"))

    for name in ("kind", "placement", "after"):
        op.add_column("newsroom_impressions", sa.Column(name, sa.Text))
    for name in ("sources", "probabilities"):
        op.add_column("newsroom_impressions", sa.Column(name, sa.JSON))
    op.add_column("newsroom_impressions", sa.Column("first_position", sa.Integer, nullable=False, server_default="1"))
    op.create_index("ix_newsroom_impressions_reader_time", "newsroom_impressions", ["reader", "time"])
    op.drop_index("ix_newsroom_impressions_reader", "newsroom_impressions")

    # SQLite copies the table for this, and would then give erased clicks' numbers out again.
    connection = op.get_bind()
    counter = None
    if connection.dialect.name == "sqlite":
        counter = connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'newsroom_clicks'"))
    with op.batch_alter_table("newsroom_clicks", table_kwargs={"sqlite_autoincrement": True}) as clicks:
        clicks.alter_column("reader", existing_type=sa.Text, nullable=True)
        clicks.add_column(sa.Column("type", sa.Text, nullable=False, server_default="click"))
        clicks.add_column(sa.Column("value", sa.Double))
        clicks.add_column(sa.Column("imported", sa.Boolean, nullable=False, server_default=sa.false()))
        clicks.drop_constraint("newsroom_clicks_once", type_="unique")
        clicks.create_unique_constraint("newsroom_clicks_once", ["reader", "time", "item", "type"])
    if counter:
        connection.execute(sa.text("DELETE FROM sqlite_sequence WHERE name = 'newsroom_clicks'"))
        connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('newsroom_clicks', :seq)"), {"seq": counter})
