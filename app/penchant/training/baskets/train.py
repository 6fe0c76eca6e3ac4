"""Reads baskets, mines them, and decides whether the rules may go live."""

import polars as pl

from penchant.domain.versions import Gate
from penchant.storage.baskets import association_rules
from penchant.training.baskets.cluster import fit_on
from penchant.training.baskets.options import MOST_KEPT_LINES, TOO_MANY_TO_KEEP, Options
from penchant.training.baskets.read import read_baskets, read_names
from penchant.training.order_lines import keep
from penchant.training.run import Run, Trained
from penchant_models.baskets.fit import fit
from penchant_models.baskets.layouts import matrix_pairs
from penchant_models.baskets.report import BasketsReport, HeldOut
from penchant_models.errors import BadInput, Option

TOLERATED_LOSS = 0.1
"""How far the rules' hit rate may fall short of the best-sellers', as a share of it."""
_UNNAMED = f"The items have no names. Give them with {Option('names')}, or import a catalogue and train again."
_UNSPLIT = (
    "Each basket was read as one item. If an item here is really several, give a file with a basket on each line "
    f"and nothing else, with {Option('layout', 'lines')}, and {Option('separator', 'space')} if spaces part them."
)


def train(run: Run[Options]) -> Trained:
    frames, options = read_baskets(run)
    names = read_names(run, options)
    if run.cluster:
        fitted = fit_on(run.cluster, frames, options, run.progress, names=names)
    else:
        lines = pl.concat(frames)
        fitted = fit(lines, options, run.progress, names=names)
        _keep_baskets(run, lines, options)
    sales = fitted.sales
    if options.names and not (sales.items["name"].count() or sales.items["category"].count()):
        raise BadInput("None of the ids in the list of names is an item in the baskets.", "names")
    if not sales.items["name"].count() and sales.items["item"].str.contains(r"\d").all():
        run.notes.append(_UNNAMED)
    if sales.counts.sum() == len(sales) and sales.items["item"].str.contains("[ ,;|]").any():
        run.notes.append(_UNSPLIT)
    items = sales.items.with_columns(count=sales.counts, support=sales.counts / len(sales))
    rows = {"rules": fitted.rules, "itemsets": fitted.itemsets, "items": items}
    if run.cluster and sales.counts.sum() > MOST_KEPT_LINES:
        run.notes.append(TOO_MANY_TO_KEEP)
    else:
        baskets = fitted.baskets
        rows["baskets"] = baskets.to_frame().select("codes", customer_id=baskets.customers)
    return Trained(
        gate=gate(fitted.report),
        report=fitted.report,
        scorer=fitted.scorer.save(),
        rows=rows,
        tables=[(association_rules, _as_sql_rows(fitted.rules))],
    )


def gate(report: BasketsReport) -> Gate:
    """Best-sellers beat having nothing to offer, so only rules that are clearly worse than they are fail."""
    if report.no_offers_reason:
        return Gate(passed=True, reason=f"{report.no_offers_reason} It offers best-sellers only.")
    check, reason = report.held_out, f"Rules that give offers: {report.offer_rules:,}."
    if check is None or check.beats_best_sellers:
        return Gate(passed=True, reason=reason)
    short = check.hit_rate.value < (1 - TOLERATED_LOSS) * check.best_seller_hit_rate.value
    if short and check.wins and check.wins.high < 0.5:
        return Gate(passed=False, reason=_found(check))
    return Gate(passed=True, reason=f"{reason} On held-out baskets they were not shown to beat best-sellers.")


def objections(new: BasketsReport, live: BasketsReport) -> list[str]:
    """Neither best-sellers nor rules that are no better than they are replace good rules."""
    if new.no_offers_reason:
        return [f"{new.no_offers_reason} The live version has rules."] if live.offer_rules else []
    check, live_wins = new.held_out, live.held_out.wins if live.held_out and live.held_out.beats_best_sellers else None
    if check and check.wins and not check.beats_best_sellers and live_wins and check.wins.high < live_wins.low:
        return [f"{_found(check)} The live version clearly beat best-sellers."]
    return []


def _found(check: HeldOut) -> str:
    rules, best_sellers = check.hit_rate.value, check.best_seller_hit_rate.value
    return f"Its offers found the hidden item in {rules:.1%} of carts, and best-sellers in {best_sellers:.1%}."


def _as_sql_rows(rules: pl.DataFrame) -> pl.DataFrame:
    return rules.with_columns(pl.col("antecedent", "consequent").list.join(", ")).with_row_index("rule", offset=1)


def _keep_baskets(run: Run[Options], rows: pl.DataFrame, settled: Options) -> None:
    """Keeps baskets in any layout with the version, as order lines.

    `settled` names the columns of `rows`. A whole number as the `order` is no id, and matches no other.
    """
    weight = {"weight": settled.weight} if settled.weight else {}
    if run.options.layout == "orders":
        keep(run, rows.with_columns(**weight))
    elif run.options.layout == "lines":
        run.history.add(rows.select(order="line", item="value"))
    else:
        pairs = matrix_pairs(rows, settled)
        facts = {"customer_id": settled.customer, "date": settled.date, **weight}
        facts |= {name: name for name in settled.condition if name in rows}
        of_basket = pl.DataFrame(
            {"order": pairs.basket_of_row} | {own: rows[name] for own, name in facts.items() if name}
        )
        items = pl.DataFrame({"order": pairs.baskets, "item": pairs.items.spellings.gather(pairs.items.codes)})
        run.history.add(items.join(of_basket.unique("order", keep="first"), "order", maintain_order="left"))
