"""The admin API: thin routes over `operations`."""
