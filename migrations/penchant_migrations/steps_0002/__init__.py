"""The steps of migration 0002, one module a subject. Each has an `upgrade()`."""
