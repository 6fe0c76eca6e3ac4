"""Alembic migrations. `penchant.storage.migrate` runs them whenever a database is opened."""

REVISIONS = ("0001", "0002")
"""Every revision in `versions/`, oldest first."""
