"""Outgoing webhooks and their messages."""
