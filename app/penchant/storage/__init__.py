"""All SQL and all Redis commands."""
