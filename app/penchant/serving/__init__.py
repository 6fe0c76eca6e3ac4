"""The decision and what feeds it. Nothing here knows of HTTP or of training."""
