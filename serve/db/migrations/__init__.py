"""Alembic's scripts. A released one is never changed: a new layout gets a new one."""
