"""Association rules beside pyfim and rusket; the whole command; offers; and paging through rules.

python scripts/benchmarks/baskets.py [mining | large | command | offers]

COMPLETE_JOURNEY may name the transactions of dunnhumby's Complete Journey as CSV, a set that nothing was tuned on.
"""

import os
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from basket_peers import pyfim_rules, rusket_rules
from harness import DATA, against_limit, against_peer, best_seconds, command_cost, python_cost

from penchant.domain.reading import ReadOptions
from penchant.domain.settings import Settings
from penchant.operations import baskets, training
from penchant.operations.installation import Installation
from penchant.tables.lists import read_lists
from penchant.training.baskets.options import Options
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.fit import fit
from penchant_models.baskets.mine import association_rules
from penchant_models.baskets.queries import RuleQuery
from penchant_models.offers import Shopper

PEER_SCRIPT = Path(__file__).with_name("basket_peers.py")
HOPELESS = 5
"""A peer whose first run takes over a second, and this many times another's best, is not timed again."""
JOURNEY = os.environ.get("COMPLETE_JOURNEY")


def online_retail() -> pl.DataFrame:
    lines = pl.read_csv(DATA / "online_retail.csv.gz", infer_schema=False).filter(pl.col("Quantity").cast(int) > 0)
    return lines.select(order="InvoiceNo", item=pl.col("StockCode").str.to_uppercase()).rechunk()


def instacart() -> pl.DataFrame:
    lines = pl.read_csv(DATA / "instacart_orders.csv.gz", infer_schema=False)
    return lines.select(order="order_id", item="product_id").rechunk()


def one_per_line(name: str) -> pl.DataFrame:
    return read_lists(str(DATA / name)).select(order=pl.col("line").cast(pl.String), item="value").rechunk()


def ten_million() -> pl.DataFrame:
    """Simulated: eight copies of Instacart's orders, each without a random tenth of its lines."""
    lines, random = instacart(), np.random.default_rng(0)
    copies = [lines.with_columns(pl.col("order") + f"-{n}").filter(random.random(len(lines)) < 0.903) for n in range(8)]
    return pl.concat(copies, rechunk=True)


def race(job: str, lines: pl.DataFrame, support: float, confidence: float, peers: tuple[str, ...], runs: int) -> None:
    """Thresholds fall between two counts, since the peers round them in their own ways."""
    size = lines["order"].n_unique()
    support = (np.ceil(support * size) - 0.5) / size
    config = BasketsConfig(order="order", item="item", min_support=support, min_confidence=confidence)
    ours = association_rules(lines, config)
    contenders = {
        "pyfim": lambda: pyfim_rules(lines, support, confidence - 1e-12),
        "rusket": lambda: rusket_rules(lines, support, confidence, "fpgrowth"),
        "rusket (Eclat)": lambda: rusket_rules(lines, support, confidence, "eclat"),
    }
    times = {}
    for peer in peers:
        start = time.perf_counter()
        theirs = contenders[peer]()
        once = time.perf_counter() - start
        assert len(theirs) == len(ours), f"{job}: {peer} has {len(theirs)} rules, not {len(ours)}"
        assert np.allclose(np.sort(np.asarray(theirs["confidence"])), ours["confidence"].sort())
        if once < max(1, HOPELESS * min(times.values(), default=once)):
            times[peer] = best_seconds(contenders[peer], runs)
    fastest = min(times, key=times.__getitem__)
    seconds = best_seconds(lambda: association_rules(lines, config), runs)
    against_peer(f"{job}, {len(ours):,} rules", seconds, fastest, times[fastest], 4)


def mining() -> None:
    """rusket's Eclat is left out where it takes several times as long, and rusket on the dense set, for minutes."""
    both, everyone = ("pyfim", "rusket"), ("pyfim", "rusket", "rusket (Eclat)")
    race("Groceries at 0.1%", one_per_line("groceries.csv"), 0.001, 0.5, everyone, 9)
    race("Online Retail at 1%", online_retail(), 0.01, 0.5, everyone, 9)
    race("FIMI retail at 0.05%", one_per_line("fimi_retail.dat"), 0.0005, 0.5, both, 5)
    race("Instacart at 0.1%", instacart(), 0.001, 0.2, both, 5)
    race("Instacart, shuffled", instacart().sample(fraction=1, shuffle=True, seed=0), 0.001, 0.2, both, 5)
    race("Mushroom (dense) at 30%", one_per_line("fimi_mushroom.dat"), 0.3, 0.9, everyone, 5)
    race("Mushroom (dense) at 20%", one_per_line("fimi_mushroom.dat"), 0.2, 0.9, ("pyfim",), 3)
    if JOURNEY:
        lines = pl.read_csv(JOURNEY, infer_schema=False).select(order="basket_id", item="product_id").rechunk()
        race("Complete Journey at 0.05%", lines, 0.0005, 0.2, both, 3)


def large() -> None:
    lines = ten_million()
    race("10 million lines at 0.1%", lines, 0.001, 0.2, ("pyfim", "rusket"), 2)
    shuffled = lines.sample(fraction=1, shuffle=True, seed=0)
    race("10 million lines, shuffled", shuffled, 0.001, 0.2, ("pyfim", "rusket"), 2)


def command() -> None:
    for job, *arguments in (
        ("Groceries", DATA / "groceries.csv", "--layout", "lines"),
        ("Online Retail", DATA / "online_retail.csv.gz"),
    ):
        seconds = min(command_cost("train", "baskets", *arguments).seconds for _ in range(3))
        against_limit(f"`train baskets`, {job}, defaults", seconds, 2, "s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.csv")
        ten_million().write_csv(path)
        ours = [command_cost("train", "baskets", path, "--min-support", 0.001, "--min-confidence", 0.2) for _ in "12"]
        for library in ("pandas", "Polars"):
            theirs = min(python_cost(PEER_SCRIPT, library, path, 0.001, 0.2).seconds for _ in "12")
            seconds = min(cost.seconds for cost in ours)
            against_peer("`train baskets`, 10 million lines", seconds, f"{library} and pyfim", theirs, 2)
    against_limit("The same, peak memory", max(cost.megabytes for cost in ours), 2_000, "MB")


def offers() -> None:
    lines = online_retail()
    config = BasketsConfig(order="order", item="item", min_support=0.003, min_confidence=0.1, max_length=3)
    fitted = fit(lines, config)
    assert fitted.report.offer_rules >= 200_000, fitted.report.offer_rules
    orders = lines.group_by("order", maintain_order=True).agg(pl.col("item").str.to_lowercase().unique().head(20))
    carts = [Shopper(cart=cart) for cart in orders["item"].to_list() if len(cart) == 20][:2_000]
    times = [best_seconds(lambda cart=cart: list(islice(fitted.scorer.offers(cart), 10))) * 1e6 for cart in carts]
    job = f"10 offers for a real 20-item cart, {fitted.report.offer_rules:,} rules"
    against_limit(f"{job}, median", statistics.median(times), 100, "µs")
    against_limit(f"{job}, 99th percentile", float(np.quantile(times, 0.99)), 100, "µs")

    with tempfile.TemporaryDirectory() as home:
        lines.write_parquet(path := Path(home, "lines.parquet"))
        installation = Installation.open(Settings(home=Path(home), database_url=None), "benchmark")
        start = time.perf_counter()
        training.train(
            installation, "baskets", str(path), ReadOptions(), Options(**dict(config)), training.Publishing()
        )
        print(f"Training and storing {fitted.report.rules:,} rules took {time.perf_counter() - start:.1f} s.")
        for job, query in (("page", RuleQuery(by="lift", offset=100_000)), ("search", RuleQuery(search="22"))):
            seconds = best_seconds(lambda query=query: baskets.rules(installation, "baskets", query))
            against_limit(f"A {job} of those rules, from the database", seconds * 1e3, 500, "ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mining, large, command, offers)}
    for name in sys.argv[1:] or parts:
        parts[name]()
