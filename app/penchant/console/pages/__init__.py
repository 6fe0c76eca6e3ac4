"""The routes of the pages about models."""
