import multiprocessing
import os
import sys

import pytest

from penchant.operations import pool
from penchant.operations.warm_up import SLOW_IMPORTS, warm_up
from tests.services import wait_until


@pytest.fixture
def pool_start():
    """These tests are about the pool as it starts for users."""


def process_id(_):
    return os.getpid()


def is_running(pid):
    return pid in [child.pid for child in multiprocessing.active_children()]


def test_a_duty_leaves_no_process_behind(installation):
    pid = pool.once(process_id, installation)
    assert pid != os.getpid()
    assert not is_running(pid)


def test_the_pool_stays_while_it_is_used_and_ends_when_idle(installation, monkeypatch):
    pid = pool.apart(process_id, installation)
    assert is_running(pid)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    pool.apart(process_id, installation)
    wait_until(lambda: not is_running(pid))
    assert pool.apart(process_id, installation) != pid


def has_imported(_, modules):
    return set(modules) <= set(sys.modules)


def test_a_prepared_pool_has_imported_what_the_console_needs(installation, monkeypatch):
    pool.close()
    monkeypatch.setattr(pool, "PROCESSES", 1)
    pool.prepare(warm_up, installation)
    assert pool.apart(has_imported, installation, (*SLOW_IMPORTS, "numba"))
    pool.close()
