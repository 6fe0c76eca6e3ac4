"""Recommenders: hit rates through the HTTP API, the EASE fit, the cost of offers, and memory at scale.

    python scripts/benchmarks/recommend.py [retail] [movielens] [news] [ease] [offers] [scale] [catalogue]

`scale` and `catalogue` take minutes.
"""

import sys
import tempfile
import time
import zipfile
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from harness import DATA, against_limit, against_peer, best_seconds, command_cost, duration, row
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import OfferRules, Site
from penchant.domain.reading import ReadOptions
from penchant.domain.settings import Settings
from penchant.operations import models, site
from penchant.operations.installation import Installation
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant.serving.newcomers import welcome
from penchant.serving.offers import OfferList
from penchant.serving.profiles import Profile, read_profiles
from penchant.serving.sessions import Session
from penchant.serving.snapshot import Configuration, LiveModel, Snapshot, tag_of
from penchant.storage.hot.records import apply
from penchant.tables.reader import open_table
from penchant_models.estimates import Estimate
from penchant_models.offers import Shopper
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.fit import fit
from penchant_models.recommend.methods.ease import fit_ease
from penchant_models.similar.config import SimilarConfig
from penchant_models.similar.fit import fit as fit_similar
from penchant_models.values import fold

sys.path.append(str(Path(__file__).parents[2]))
from tests.retail_protocol import Case, bought_by, ease_hits, hidden_items, order_matrix, retail_lines, served_hits
from tests.servers import ThreadServer

RETAIL = DATA / "online_retail.csv.gz"


def shown(figure: Estimate) -> str:
    return f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


def quality(job: str, ours: Estimate, peer: str, theirs: Estimate, target: float | None = None) -> None:
    aim, met = ("", True) if target is None else (f"{target:.3f}", ours.value >= target)
    row(job, shown(ours), f"{peer}: {shown(theirs)}", f"{ours.value / theirs.value:.2f}×", aim, met)


def trained(folder: Path, kind: str, data: pl.DataFrame, *options: str) -> Installation:
    """Runs the whole command, unless an earlier part has."""
    home, file = folder / f"{kind}-{len(data)}", folder / f"{kind}-{len(data)}.parquet"
    if not home.exists():
        data.write_parquet(file)
        cost = command_cost("train", kind, file, *options, PENCHANT_HOME=str(home))
        job = f"`train {kind}`, {len(data):,} rows, {data['item'].n_unique():,} items, in {duration(cost.seconds)}"
        against_limit(job, cost.megabytes, 8_000, "MB")
    return Installation.open(Settings(home=home, database_url=None, redis_url=None), "benchmark")


def retail(folder: Path) -> None:
    past, later = retail_lines(RETAIL)
    october = pl.col("date") >= datetime.fromisoformat("2011-10-01")
    tuning = partial(ease_hits, past.filter(~october), hidden_items(past.filter(october), 3))
    penalty = max((25, 50, 100, 200, 400), key=lambda penalty: tuning(penalty).mean())
    cases, had = hidden_items(later, 2), bought_by(past)
    customers = np.array([case.customer for case in cases])
    returning = np.isin(customers, list(had))
    is_new = np.array([case.hidden not in had.get(case.customer, ()) for case in cases])
    ease, ease_new = ease_hits(past, cases, penalty), ease_hits(past, cases, penalty, only_new=True)
    installation = trained(folder, "recommender", past)
    slot = {"name": "new", "experiences": [{"name": "usual", "offers": {"novelty": "new"}}]}
    site.apply(installation, Site(placements=[slot]))
    with ThreadServer(installation) as server:
        known, anonymous = (served_hits(server, cases, known=known) for known in (True, False))
        new = served_hits(server, cases, known=True, placement="new")
    for job, hits, peer, rows, target in [
        ("with the customer's id", known, ease, slice(None), 0.375),
        ("returning customers only", known, ease, returning, 0.375),
        ("anonymous carts", anonymous, ease, slice(None), ease.mean()),
        ("items new to a returning customer", new, ease_new, returning & is_new, None),
        ("the same, and first orders", new, ease_new, is_new, None),
        ("the same, EASE free to offer repeats", new, ease, is_new, None),
    ]:
        ours, theirs = (Estimate.of(found[rows], customers[rows]) for found in (hits, peer))
        job = f"Online Retail hit rate at 10, {job}"
        quality(job, ours, f"EASE, penalty {penalty}", theirs, target or 1.15 * theirs.value)


def movielens(folder: Path) -> None:
    """Each user's last fifth of ratings is held out; a hit is one of those, rated 4 or more, among ten offers.

    implicit's settings are chosen in the same way within the earlier ratings. Neither side sees dates: users stop in
    any year from 1996 on, and offers made for 2018 would be films that most of them could not yet have seen.
    """
    with zipfile.ZipFile(DATA / "movielens_small.zip") as archive:
        ratings = pl.read_csv(archive.read("ml-latest-small/ratings.csv")).sort("timestamp", "movieId")
    past, later = _last_fifth(ratings)
    model = fit(past, RecommenderConfig(item="movieId", customer="userId", rating="rating"))
    offers = {int(user): model.scorer.offers(Shopper(profile=text)) for user, text in model.profiles()}
    ours = _precision({user: [int(offer.item) for offer in islice(own, 10)] for user, own in offers.items()}, later)
    als = partial(AlternatingLeastSquares, random_state=0)
    with threadpool_limits(1, "blas"):
        peers = {
            "implicit ALS": [partial(als, f, r, alpha=a) for f in (16, 64) for r in (10, 50) for a in (1, 5)],
            "implicit kNN": [partial(kind, K=k) for kind in (CosineRecommender, BM25Recommender) for k in (20, 200)],
        }
        for name, settings in peers.items():
            best = max(settings, key=lambda peer: _peer_precision(peer(), *_last_fifth(past)).value)
            quality("MovieLens precision at 10", ours, name, _peer_precision(best(), past, later))


def _last_fifth(ratings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    early = (pl.int_range(pl.len()) < 0.8 * pl.len()).over("userId")
    return ratings.filter(early), ratings.filter(~early)


def _precision(offered: dict[int, list[int]], later: pl.DataFrame) -> Estimate:
    liked = later.filter(pl.col("rating") >= 4).group_by("userId").agg("movieId")
    shares = [len(set(offered[user]) & set(films)) / 10 for user, films in liked.rows()]
    return Estimate.of(np.array(shares), liked["userId"].to_numpy())


def _peer_precision(peer: object, past: pl.DataFrame, later: pl.DataFrame) -> Estimate:
    films = past["movieId"].unique().sort().to_numpy()
    cells = past["userId"].to_numpy(), np.searchsorted(films, past["movieId"].to_numpy())
    seen = sparse.csr_matrix((past["rating"].to_numpy(), cells))
    liked = (seen >= past["rating"].mean()).astype(np.float64)
    peer.fit(liked, show_progress=False)
    offered = {}
    for user in past["userId"].unique():
        best, _ = peer.recommend(user, liked[user], N=10 + seen[user].nnz)
        offered[user] = films[best[~np.isin(best, seen[user].indices)][:10]].tolist()
    return _precision(offered, later)


def news(folder: Path) -> None:
    headlines = open_table(str(DATA / "news.csv"), ReadOptions()).read({"ID": "id"}, others=True)
    for job, attributes, polarity in [
        ("text, attributes and polarity", ("PUBLISHER", "CATEGORY"), True),
        ("text and attributes", ("PUBLISHER", "CATEGORY"), False),
        ("text and polarity", (), True),
    ]:
        config = SimilarConfig(id="ID", text=("TITLE",), attribute=attributes, polarity=polarity, truth="STORY")
        precision = fit_similar(headlines, config).report.precision
        quality(f"News precision at 10, {job}", precision.ranking, "plain cosine", precision.cosine)


def ease(folder: Path) -> None:
    import rusket

    orders, _ = order_matrix(retail_lines(RETAIL)[0])
    lines = pl.read_csv(DATA / "instacart_orders.csv.gz").select(order="order_id", item="product_id")
    common, _ = order_matrix(lines.filter(pl.len().over("item") >= 40))
    for name, matrix in ("Online Retail", orders), ("Instacart", common):
        ours, theirs = (
            partial(fit_ease, matrix, 200),
            lambda matrix=matrix: rusket.EASE(200).fit(sparse.csr_matrix(matrix)),
        )
        np.testing.assert_allclose(ours().weights, theirs().item_weights, atol=1e-4)
        job = f"EASE fit, {name}, {matrix.shape[1]:,} items"
        against_peer(job, best_seconds(ours), "rusket", best_seconds(theirs, 2), 2.5)


def offers(folder: Path) -> None:
    past, later = retail_lines(RETAIL)
    cases, lines = hidden_items(later), pl.read_csv(RETAIL, infer_schema=False)
    names = lines.select(item="StockCode", text="Description")
    listed = lines.drop_nulls("Description").unique("StockCode", maintain_order=True)
    # The file has no categories or margins. An item's last word stands for its category, and its code gives a margin.
    catalogue = Catalogue.of(
        (fold(item), *Listing(item, name, name.split()[-1], abs(float(price)), 0.2 + ord(item[-1]) % 5 / 10))
        for item, name, price in listed.select("StockCode", "Description", "UnitPrice").rows()
    )
    _time_offers(trained(folder, "recommender", past), "recommender", cases, catalogue)
    _time_offers(trained(folder, "similar", names, "--id", "item"), "similar", cases, catalogue)


def _time_offers(installation: Installation, name: str, cases: list[Case], catalogue: Catalogue) -> None:
    """The mean CPU time of all that ten offers add to a decision: the scorer, the reasons and the last filter."""
    model = models.stored(installation, name)
    snapshot = Snapshot(Configuration(revision=0), [LiveModel(model.version, tag_of(model.version), model.scorer)])
    records = read_profiles(installation.database, [case.customer for case in cases], snapshot.profile_sources)
    others = [case.hidden for case in cases]
    welcome(snapshot.offer_sources, catalogue)

    def visitor(case: Case, *, known: bool = True, bought: int = 0, viewed: int = 0) -> Visitor:
        purchases = [(0.0, item) for item in (case.cart * bought)[:bought]]
        profile = Profile(apply({}, records[case.customer])) if known else None
        return Visitor(Session({}, case.cart, others[:viewed], purchases, None), 0.0, consents=True, profile=profile)

    def time_one(situation: str, how: dict[str, int], rules: dict[str, object], **asked: object) -> None:
        request = DecisionRequest(session_id="s", limit=10, **asked)
        fill = partial(OfferList, snapshot, catalogue, OfferRules(**rules), request)
        visitors, seconds = [visitor(case, **how) for case in cases], []
        for _ in range(3):
            start = time.thread_time()
            for one in visitors:
                fill(one).fill({})
            seconds.append(time.thread_time() - start)
        job = f"Ten offers from `{name}`, {len(model.scorer.manifest.items):,} items, {situation}"
        against_limit(job, min(seconds) / len(cases) * 1e6, 200, "µs")

    time_one("anonymous cart", {"known": False}, {})
    time_one("customer and cart", {}, {})
    time_one("also 20 new purchases", {"bought": 20}, {})
    time_one("customer, cart and 10 views", {"viewed": 10}, {})
    if name == "recommender" and catalogue.packed:
        cheap = {"any": [{"all": [{"feature": "price", "op": "<", "value": 3}]}]}
        every = [{"novelty": novelty} for novelty in ("new", "repeat", "mix")]
        for rules in *every, {"rank_by": "profit"}, {"max_price": 3}, {"max_per_category": 2}, {"filter": cheap}:
            time_one(f"customer and cart, {' '.join(map(str, *rules.items()))[:20]}", {}, rules)
        time_one("customer and cart, 50 candidates", {}, {}, candidates=others[:50])
    against_limit(f"Scorer of `{name}`", len(model.file("scorer")) / 1e6, 50, "MB")


def scale(folder: Path, size: int = 100_000) -> None:
    """Simulated: orders of ten lines from one of a customer's three aisles of 100 items, with a long tail."""
    rng, orders = np.random.default_rng(0), 10 * size
    customers = rng.integers(3 * size, size=orders)
    aisles = (size // 100 * rng.random((3 * size, 3)) ** 2).astype(int)[customers, rng.integers(3, size=orders)]
    order = np.repeat(np.arange(orders), 10)
    in_aisle = 100 * aisles[order] + (100 * rng.random(len(order)) ** 2).astype(int)
    items = np.where(rng.random(len(order)) < 0.3, (size * rng.random(len(order)) ** 4).astype(int), in_aisle)
    lines = pl.DataFrame({"order": order, "customer": customers[order], "item": items})
    lines = lines.with_columns(date=pl.from_epoch(1_700_000_000 + pl.col("order") * 31_536_000 // orders))
    installation = trained(folder, "recommender", lines)
    _time_offers(installation, "recommender", hidden_items(lines.tail(20_000).cast(pl.String)), Catalogue())


def catalogue(folder: Path) -> None:
    products = pl.read_csv(DATA / "instacart_products.csv.gz").rename({"product_id": "item", "product_name": "text"})
    trained(folder, "similar", products, "--id", "item", "--attribute", "aisle_id")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (retail, movielens, news, ease, offers, scale, catalogue)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
