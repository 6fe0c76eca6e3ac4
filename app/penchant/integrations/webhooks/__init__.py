"""Webhooks: those that Segment and Experience Platform send, and those that Penchant sends."""
