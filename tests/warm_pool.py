"""Imported once by the process from which the tests fork a server's pool, to spare each pool its slow start."""

from penchant.operations.warm_up import warm_up

warm_up(None)
