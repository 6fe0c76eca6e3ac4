"""The Online Retail protocol for offers: fit before November 2011, and hide one item from each later order."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from penchant.domain.decisions import MAX_ITEMS
from penchant_models.recommend.methods.ease import fit_ease

CUT = datetime.fromisoformat("2011-11-01")


class Case(NamedTuple):
    customer: str
    cart: list[str]
    hidden: str


def retail_lines(path):
    """The purchases that have a customer and a product code, as the lines before the cut and those after it."""
    lines = (
        pl.read_csv(path, infer_schema=False)
        .filter(pl.col("StockCode").str.contains(r"^\d{5}"), pl.col("Quantity").cast(int) > 0)
        .select(
            order="InvoiceNo",
            item=pl.col("StockCode").str.to_lowercase(),
            customer=pl.col("CustomerID").str.strip_suffix(".0"),
            date=pl.col("InvoiceDate").str.to_datetime(),
        )
        .drop_nulls()
    )
    return lines.filter(pl.col("date") < CUT), lines.filter(pl.col("date") >= CUT)


def hidden_items(later, draws=1):
    rng, cases = np.random.default_rng(0), []
    orders = later.group_by("order", maintain_order=True).agg(
        pl.col("customer").first(), pl.col("item").unique().sort()
    )
    for _, customer, items in orders.filter(pl.col("item").list.len() > 1).rows() * draws:
        hidden, *cart = rng.permutation(items).tolist()
        cases.append(Case(customer, cart[:MAX_ITEMS], hidden))
    return cases


def order_matrix(lines):
    """Orders × items, and each item's column."""
    lines = lines.select("order", "item").unique()
    rows, columns = (lines[name].rank("dense").cast(pl.Int32).to_numpy() - 1 for name in ("order", "item"))
    matrix = sparse.csr_array((np.ones(len(lines), np.float32), (rows, columns)))
    return matrix, {item: column for column, item in enumerate(lines["item"].unique().sort())}


def bought_by(past):
    return {customer: set(items) for customer, items in past.group_by("customer").agg("item").rows()}


def ease_hits(past, cases, regularization, *, only_new=False):
    """Of EASE as published: every weight kept, and every order alike. `only_new` bars what the customer has had."""
    had = bought_by(past) if only_new else {}
    matrix, columns = order_matrix(past)
    weights, hits = fit_ease(matrix, regularization).weights, []
    for case in cases:
        cart = [columns[item] for item in case.cart if item in columns]
        scores = weights[cart].sum(axis=0)
        scores[[*cart, *map(columns.get, had.get(case.customer, ()))]] = -np.inf
        hits.append(case.hidden in columns and (scores >= scores[columns[case.hidden]]).sum() <= 10)
    return np.array(hits)


def served_hits(server, cases, *, known, **asked):
    def is_found(case):
        answer = server.decide(client, cart=case.cart, customer_id=case.customer if known else None, limit=10, **asked)
        return case.hidden in [offer["item"] for offer in answer["offers"]]

    client = server.http
    with ThreadPoolExecutor(8) as pool:  # decisions that arrive together share a commit
        return np.array(list(pool.map(is_found, cases)))
