"""The tables as the last migration leaves them. Times are seconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()


def _article() -> list[Column]:
    return [
        Column("id", Text, primary_key=True),
        Column("title", Text, nullable=False),
        Column("category", Text, nullable=False),
        Column("abstract", Text, nullable=False),
        Column("published", Double),
    ]


# This holds what was published or retracted over HTTP. It overrides any model's own catalogue.
items = Table(
    "newsroom_items",
    metadata,
    *_article(),
    Column("expires", Double),
    Column("url", Text, nullable=False),
    Column("image", Text, nullable=False),
    Column("tags", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("retracted", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)

# This has one row. Its lock makes writers commit in the order of their revisions, so that a follower misses none.
revision = Table("newsroom_revision", metadata, Column("last", BigInteger, nullable=False))

# This caches a pretrained encoder's vectors, by a digest of the encoder and the text.
vectors = Table(
    "newsroom_vectors",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

clicks = Table(
    "newsroom_clicks",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("reader", Text),  # An anonymous click has none.
    Column("item", Text, nullable=False),
    Column("impression", Text, index=True),
    Column("time", Double, nullable=False),
    Column("period", BigInteger, nullable=False, index=True),
    Column("type", Text, nullable=False),
    Column("value", Double),
    Column("imported", Boolean, nullable=False),
    UniqueConstraint("reader", "time", "item", "type", name="newsroom_clicks_once"),
    sqlite_autoincrement=True,  # An erased click's number is not given out again.
)

impressions = Table(
    "newsroom_impressions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("reader", Text),
    Column("time", Double, nullable=False, index=True),
    Column("model", Text, nullable=False),
    Column("history", JSON, nullable=False),
    Column("shown", JSON, nullable=False),
    # Rows of revision 1 have null in each of these that may be null.
    Column("kind", Text),  # This is feed, candidates or similar.
    Column("placement", Text),
    Column("after", Text),  # This is the id of the page before.
    Column("first_position", Integer, nullable=False),  # Positions count on from page to page.
    Column("sources", JSON),  # This and the next have an entry for each of `shown`.
    Column("probabilities", JSON),
    Column("experiment", Text),
    Column("arm", Text),
    Column("fallback", Text),
    Column("descriptions", JSON(none_as_null=True)),  # This has a text's number, or null, for each of `shown`.
    Column("audience", Text),  # This is the reader's, as it was inferred to choose those texts.
    Index("ix_newsroom_impressions_reader_time", "reader", "time"),
)

experiments = Table(
    "newsroom_experiments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("arms", JSON, nullable=False),
    Column("started", Double, nullable=False),
    Column("stopped", Double),
    Column("running", Boolean),  # This is true or null, so the constraint allows one experiment at a time.
    Column("counts", JSON(none_as_null=True)),  # These are its arms' totals, kept once its log may be pruned.
    UniqueConstraint("running", name="newsroom_experiments_one_running"),
)

# `serve.review.schemas.StoredText` explains the columns.
descriptions = Table(
    "newsroom_descriptions",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("item", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("decided_by", Text),
    Column("product", JSON, nullable=False),
    Column("approved_for", JSON),
    Column("text", Text, nullable=False),
    Column("edited", Boolean, nullable=False),
    Column("verdict", JSON),
    Column("model", Text, nullable=False),
    Column("written", Double, nullable=False),
    Column("suits", Boolean, nullable=False),
    Column("counts", JSON, nullable=False),
    Column("undo", JSON),
    UniqueConstraint("item", "audience", name="newsroom_descriptions_once"),
    Index("ix_newsroom_descriptions_state_number", "state", "number"),
)

# This holds when each registered version was last in a server's use.
in_service = Table(
    "newsroom_in_service",
    metadata,
    Column("model", Text, primary_key=True),
    Column("time", Double, nullable=False),
)

# This holds the last hour's erasures, by a digest of the reader's id.
erasures = Table(
    "newsroom_erasures",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False),
)

# This keeps every article that an impression names, so that the log outlives the model that knew them.
# A one-off was only ever a request's candidate, and in no catalogue.
logged_articles = Table("newsroom_logged_articles", metadata, *_article(), Column("one_off", Boolean))

# This holds the last two days' impressions, added up by period and article.
showings = Table(
    "newsroom_showings",
    metadata,
    Column("period", BigInteger, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("shown", Double, nullable=False),
    Column("attention", Double, nullable=False),
    Column("listed", Double, nullable=False),  # These showings were of a caller's own candidates.
)
