"""What a decision costs under `personal`, beside the same experiment with a fixed split. Needs what `serving.py` does.

    python scripts/benchmarks/allocation_serving.py [production] [embedded]

The policy is learned from the airline's bookings. One request in five is a visitor's first, which draws their arm.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from allocation import WORTH, airline_bookings
from allocation_loops import Loop, World
from harness import duration, row
from serving import Load, in_turns, isolate, running, samples, set_up

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant.storage import experiments
from penchant_models.experiments.allocation import Learned
from tests.services import Postgres, Redis, free_port

MOST = 1.25


def taught() -> Learned:
    _, features, outcomes = airline_bookings()
    learned = Loop(World(outcomes, outcomes, features), "personal", 0, 10_000).to_the_end().experiment.learned
    assert learned
    assert learned.policy
    return learned


@contextmanager
def serving(storage: str, learned: Learned | None) -> Iterator[Callable[..., Load]]:
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        environment = {"PENCHANT_HOME": str(folder / "home")}
        if storage == "production":
            environment["PENCHANT_DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
            environment["PENCHANT_REDIS_URL"] = stack.enter_context(Redis()).url()
        installation, key = set_up(folder, environment)
        arms = [{"name": f"arm-{place}", "content": {"show": flag}} for place, flag in enumerate(WORTH)]
        design = {"name": "extras", "placement": "flight-summary", "arms": arms}
        lifecycle.save(installation, Design.model_validate(design | {"allocation": "personal" if learned else "fixed"}))
        experiment = lifecycle.start(installation, "extras")
        with installation.database.write() as connection:
            experiments.put(connection, experiment.changed(learned=learned))
        installation.database.close()
        serve = [sys.executable, "-m", "penchant", "serve", "--port", port]
        server = stack.enter_context(running(serve, port, "/readyz", folder, **environment))
        assert all(server.post("/v1/decide", body, key)["experiment"] for body in samples(folder / "decisions"))
        yield partial(server.load, "/v1/decide", folder / "decisions", key)


def main(wanted: list[str]) -> None:
    isolate()
    learned = taught()
    for storage in wanted:
        with serving(storage, learned) as personal, serving(storage, None) as fixed:
            ours, theirs = in_turns(personal, fixed)
        job, ratio = f"A personal decision, {storage}: CPU a request", ours / theirs
        row(job, duration(ours), f"fixed: {duration(theirs)}", f"{ratio:.2f}", f"{MOST} or less", ratio <= MOST)


if __name__ == "__main__":
    main(sys.argv[1:] or ["production", "embedded"])
