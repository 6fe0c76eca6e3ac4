"""XGBoost's tracker, through which workers find each other, in a process of its own on the scheduler's host.

It aborts its process if a worker dies while they greet each other. Inside the scheduler, where XGBoost's Dask interface
puts it, that would take everyone's jobs down.
"""

import asyncio
import json
import subprocess
import sys
from threading import Thread
from typing import Any


async def start_apart(workers: int, host: str, seconds: int) -> Any:
    """Runs on the scheduler, and returns what workers need to reach the tracker, which ends with their training."""
    command = [sys.executable, "-P", __file__, str(workers), host, str(seconds)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert process.stdout
    directions = await asyncio.to_thread(process.stdout.readline)
    Thread(target=process.communicate, daemon=True).start()
    if not directions:
        raise RuntimeError(f"XGBoost's tracker could not start on {host}; see the scheduler's log")
    return json.loads(directions)


if __name__ == "__main__":
    sys.modules["sklearn"] = None  # type: ignore[assignment]  # XGBoost would spend a second on importing it
    from xgboost.tracker import RabitTracker

    tracker = RabitTracker(int(sys.argv[1]), sys.argv[2], sortby="task", timeout=int(sys.argv[3]))
    tracker.start()
    print(json.dumps(tracker.worker_args()), flush=True)
    tracker.wait_for()
