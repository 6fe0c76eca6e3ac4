"""The `penchant` command."""
