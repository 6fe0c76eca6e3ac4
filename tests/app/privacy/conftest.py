import numpy as np
import polars as pl
import pytest

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle

ANN, BOB = "ann-7f3a", "bob-91c2"


@pytest.fixture
def orders(tmp_path):
    """A file of order lines in which half of the customers buy tea things, and half buy tools."""
    random, lines = np.random.default_rng(0), []
    for number, customer in enumerate([ANN, BOB, *(f"other-{n}" for n in range(150))]):
        shelf = ["tea", "cup", "pot", "jam"] if number % 2 else ["saw", "axe", "awl", "nut"]
        for order, day in enumerate(random.choice(300, random.integers(2, 7), replace=False)):
            date, price = str(np.datetime64("2026-01-01") + day), float(random.integers(2, 30))
            for item in random.choice(shelf, 2, replace=False):
                long = random.random() < 0.5
                bought = random.random() < (0.85 if long else 0.15)
                lines.append((f"{number}-{order}", customer, date, item, 1, price, long, bought))
    columns = ["order", "customer_id", "date", "item", "quantity", "price", "long", "bought"]
    pl.DataFrame(lines, columns, orient="row").write_csv(tmp_path / "orders.csv")
    return tmp_path / "orders.csv"


@pytest.fixture
def slot(server, shop):
    """The placement `slot`, which offers tea once, and has a running experiment."""
    shop.slot(pinned=["tea"], cap={"times": 1})
    arms = [{"name": "a"}, {"name": "b", "content": {"show": "b"}}]
    lifecycle.save(server.installation, Design(name="test", placement="slot", arms=arms))
    lifecycle.start(server.installation, "test")
    server.catch_up()
