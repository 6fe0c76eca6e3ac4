"""Outgoing webhooks, and what audience tools send in."""
