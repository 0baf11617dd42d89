"""Alembic's migration scripts. A released script is never changed: a new layout gets a new script."""
