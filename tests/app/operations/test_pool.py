import multiprocessing
import os

from penchant.operations import pool
from tests.services import wait_until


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
