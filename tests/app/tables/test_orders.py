"""The reader of order lines, on one simulated shop in many layouts."""

import numpy as np
import polars as pl
import pytest
from polars import col, lit

from penchant.domain.order_lines import OrderOptions
from penchant.tables.orders import reader, tally
from penchant.tables.orders.reader import read_orders
from penchant_models.errors import BadInput, Option
from tests.exports import IS_OFF, LINES, ORDERS, SPEND, SPEND_OF_SALES, WHO, ga4, off_or, once, shopify, written

SALES = LINES.filter(~IS_OFF)
LISTED = LINES.group_by(*WHO, "total", maintain_order=True).agg(
    "item", counted=pl.format("{}× {}", "quantity", "item"), objects=pl.struct("quantity", "price", sku="item")
)
IN_JSON = "[" + col("objects").list.eval(pl.element().struct.json_encode()).list.join(", ") + "]"
PRODUCT_DETAILS = pl.format(
    "Product ID: 1, Product Qty: {}, Product SKU: {}, Product Name: Big, blue | new, Product Unit Price: {}",
    *map(pl.element().struct.field, ("quantity", "sku", "price")),
)
DOLLARS = pl.format("${}", "line")


def with_summaries(**cells):
    return pl.concat([LINES, ORDERS.with_columns(line="total", **cells)], how="vertical_relaxed").sort("order")


@pytest.fixture
def read(table_of):
    def lines_and_notes(text, needs=("customer", "date", "amount"), wants=reader.ROLES, where=(), **given):
        table = table_of(text, where=where)
        return pl.concat(read_orders(table, OrderOptions(**given), needs, wants).batches()), " ".join(table.notes)

    return lines_and_notes


def spend_by_customer(lines, customer="customer_id", amount="amount"):
    spend = lines.group_by(col(customer).str.extract(r"(c\d+)")).agg(col(amount).sum().round(6))
    return dict(spend.rows())


def baskets(lines):
    found = lines.group_by("order").agg(col("item").str.to_lowercase().sort())
    return sorted(found["item"].to_list())


WHOLE = {
    "total on each line": written(LINES, *WHO, "item", "quantity", "price", "total"),
    "total alone": written(LINES, *WHO, "item", "total"),
    "total called amount": written(LINES, *WHO, "item", amount="total"),
    "total, shuffled": written(LINES.sample(fraction=1, shuffle=True, seed=0), *WHO, "item", order_total="total"),
    "total without order ids": written(LINES, "customer", "date", "item", revenue="total"),
    "total beside the line's": written(LINES, *WHO, "item", order_total="total", line_total="line"),
    "total with shipping": written(LINES, *WHO, "item", "quantity", "price", shipping=5, total=col("total") + 5),
    "total with each line's freight": written(
        LINES, *WHO, sku="item", product_id=1, price="line", freight=2, total=col("total") + 2 * pl.len().over("order")
    ),
    "total on the first line": written(LINES, *WHO, "item", amount=once("total")),
    "price is the line's": written(LINES, *WHO, "item", "quantity", price="line"),
    "amount counts units": written(LINES, *WHO, "item", "price", amount="quantity"),
    "amount counts units of a total": written(LINES, *WHO, "item", amount="quantity", total="line"),
    "amount is one unit's": written(LINES, *WHO, "item", "quantity", amount="price"),
    "amount beside a price": written(LINES, *WHO, "item", "price", amount="line"),
    "as above": written(LINES, *map(once, WHO), "item", "quantity", "price"),
    "as above, without order ids": written(LINES, once("customer"), once("date"), "item", "quantity", "price"),
    "as above, but for the order": written(LINES, "order", once("customer"), once("date"), "item", amount="line"),
    "pivot table": written(
        LINES.sort("customer", maintain_order=True),
        pl.when(col("customer").is_first_distinct()).then("customer"),
        *(once("order"), once("date"), "item"),
        amount="line",
    ),
    "empty columns first": written(
        LINES,
        *WHO,
        "item",
        invoice_no=pl.when(col("order") == 1003).then(1),
        customer_id=None,
        amount=None,
        sales="line",
    ),
    "a new id for each order": written(
        LINES, "order", "date", "item", customer_id="order", email="customer", sales="line"
    ),
    "lists in JSON Lines": LISTED.select("customer", "date", items="objects").write_ndjson(),
    "JSON in cells": written(LISTED, *WHO, "total", line_items=IN_JSON),
    "lists in cells": written(LISTED, *WHO, amount="total", products=col("item").list.join(", ")),
    "WooCommerce's report": written(
        LISTED,
        "date",
        "customer",
        **{"Order #": "order", "Product(s)": col("counted").list.join(", "), "Net sales": "total"},
    ),
    "BigCommerce": written(
        LISTED,
        **{"Order ID": "order", "Customer ID": "customer", "Order Date": "date", "Subtotal (ex tax)": "total"},
        **{"Order Total (inc tax)": col("total") + 7, "Order Total (ex tax)": col("total") + 5},
        Product_Details=col("objects").list.eval(PRODUCT_DETAILS).list.join("|"),
    ),
    "GA4": ga4(),
    "a till's rows of totals": written(with_summaries(item=lit("Ｔotal.")), *WHO, "item", amount="line"),
    "totals in an unknown language": written(with_summaries(item=lit("Yhteensä")), *WHO, "item", amount="line"),
    "such totals, before and after tax": written(
        pl.concat(
            [with_summaries(item=lit("Razem")), ORDERS.with_columns(item=lit("Brutto"), line=col("total") * 1.23)]
        ).sort("order"),
        *WHO,
        "item",
        amount=col("line").round(2),
    ),
    "eBay": written(
        with_summaries(item=None, quantity=9, price="total"),
        *("date", "quantity"),
        Sales_Record_Number="order",
        Buyer_Username="customer",
        Item_Title="item",
        Sold_For="price",
    ),
    "a sum of discount": written(LINES, *WHO, "item", "quantity", price=col("price") + 1, discount_amount="quantity"),
    "a discount with cents": written(
        LINES, *WHO, "item", "quantity", price=col("price") + 1.1, discount=col("quantity") * 1.1
    ),
    "a rate of discount": written(LINES, *WHO, "item", "quantity", price=col("price") * 1.25, discount=0.2),
    "a percentage in cells": written(LINES, *WHO, "item", "quantity", price=col("price") * 2, discount=lit("50%")),
    "a percentage by header": written(LINES, *WHO, "item", "quantity", price=col("price") * 2, **{"Discount %": 50}),
    "a line's total that is net": written(
        LINES, *WHO, "item", "quantity", price=col("price") + 1, discount_amount="quantity", line_total="line"
    ),
}
WITH_OTHER_ROWS = {
    "statuses": written(LINES, *WHO, "item", amount="line", order_status=off_or("wc-cancelled", "Shipped")),
    "a status with its cause": written(LINES, *WHO, "item", amount="line", status=off_or("Canceled: late", "Sent")),
    "deliveries": written(LINES, *WHO, "item", amount="line", fulfillment_status=off_or("cancelled", "pending")),
    "German": written(
        LINES,
        **{"Bestellnummer": "order", "Kunden-Nr.": "customer", "Datum": "date", "Artikel": "item", "Stück": "quantity"},
        Preis="price",
        Gesamtbetrag="total",
        Status=off_or("Zurückerstattet", "Abgeschlossen"),
    ),
    "French": written(
        LINES,
        **{"N°_de_commande": "order", "Client": "customer", "Date": "date", "Produit": "item", "Montant": "line"},
        État=off_or("Annulée", "Livré"),
    ),
    "views": written(LINES, *WHO, "item", price="line", event_type=off_or("hover", "purchase")),
    "a flag": written(LINES, *WHO, "item", amount="line", is_canceled=IS_OFF),
    "a flag called refund": written(LINES, *WHO, "item", amount="line", refund=off_or("yes", "no")),
    "refunds in full": written(LINES, *WHO, "item", amount="line", refund_amount=IS_OFF * col("total")),
    "WooCommerce": written(
        LINES,
        Order_Number="order",
        Order_Status=off_or("Pending payment", "Completed"),
        Order_Date="date",
        **{"Email_(Billing)": "customer", "Order_Total_Amount": col("total") + 3, "SKU": "item", "Item_#": 1},
        **{"Quantity_(-_Refund)": "quantity", "Item_Cost": "price"},
    ),
    "Square": written(
        LINES,
        Date="date",
        Time=lit("08:00:00"),
        Item="item",
        Qty="quantity",
        SKU=None,
        Gross_Sales=pl.format("${}", col("line") + 1),
        Net_Sales=DOLLARS,
        Transaction_ID="order",
        Event_Type=lit("Payment"),
        Customer_ID="customer",
        Transaction_Status=off_or("Voided", "Complete"),
    ),
    "Amazon": written(
        LINES,
        **{"amazon-order-id": "order", "purchase-date": "date", "order-status": off_or("Cancelled", "Shipped")},
        **{"buyer-email": "customer", "sku": "item", "asin": lit("B0"), "quantity": "quantity", "currency": lit("USD")},
        **{"item-price": col("line") + 1, "item-promotion-discount": 1},
    ).replace(",", "\t"),
}


@pytest.mark.parametrize("layout", [*WHOLE, *WITH_OTHER_ROWS])
def test_every_layout_gives_the_shops_own_spend_and_baskets(read, layout):
    text, truth = (WHOLE[layout], LINES) if layout in WHOLE else (WITH_OTHER_ROWS[layout], SALES)
    lines, notes = read(text, needs=("order", "customer", "date", "item", "amount"))
    assert spend_by_customer(lines) == spend_by_customer(truth, "customer", "line")
    assert baskets(lines) == baskets(truth)
    assert f"Read {truth['order'].n_unique()} orders of {truth['customer'].n_unique()} customers" in notes


@pytest.mark.parametrize("layout", ["as above", "pivot table", "total alone", "lists in JSON Lines"])
def test_an_order_may_span_batches(read, small_blocks, layout):
    lines, _ = read(WHOLE[layout], wants=())
    assert spend_by_customer(lines) == spend_by_customer(LINES, "customer", "line")


@pytest.mark.parametrize("lines", [LINES, LINES.sort("item")], ids=["as exported", "sorted by item"])
def test_shopify_sales_are_net_of_discounts_and_say_what_was_left_out(read, lines):
    found, notes = read(shopify(lines))
    spend = SPEND_OF_SALES - SALES["order"].n_unique()
    assert found["amount"].sum() == pytest.approx(spend)
    assert baskets(found) == baskets(SALES)
    assert "Name as the order, Email as the customer" in notes
    assert (
        f"to {SALES['date'].max()}, worth {spend:,.2f} USD. Left out {len(LINES) - len(SALES)} of {len(LINES)}" in notes
    )


def test_payments_are_net_of_partial_refunds_and_in_the_currency_of_the_account(read):
    text = written(
        ORDERS,
        **{"id": pl.format("ch_{}", "order"), "Created_date_(UTC)": "date", "Amount": col("total") * 150},
        Currency=off_or("usd", "jpy"),
        Converted_Amount="total",
        Converted_Amount_Refunded=1,
        Converted_Currency=lit("eur"),
        Status=off_or("Failed", "Paid"),
        Customer_ID="customer",
    )
    lines, notes = read(text)
    assert lines["amount"].sum() == pytest.approx(SPEND_OF_SALES - len(lines))
    assert (lines["order"][0], "EUR. Left out 24 of 120 rows: 24 Failed." in notes) == ("ch_1001", True)


def test_statuses_that_were_kept_are_named_and_lines_without_an_item_are_no_summaries(read):
    unnamed = pl.when(~col("is_first")).then("item")
    lines, notes = read(written(LINES, *WHO, item=unnamed, amount="line", status=off_or("Peruttu", "Valmis")))
    assert lines["amount"].sum() == pytest.approx(SPEND)
    assert "These values of status count as sales: Peruttu, Valmis." in notes


def test_magentos_closed_orders_were_refunded(read):
    text = written(
        ORDERS,
        **{"ID": "order", "Purchase_Date": "date", "Grand_Total_(Base)": pl.format("€{}", "total")},
        **{"Grand_Total_(Purchased)": 1, "Status": off_or("Closed", "Complete"), "Customer_Email": "customer"},
    )
    assert read(text)[0]["amount"].sum() == pytest.approx(SPEND_OF_SALES)


def test_a_refund_event_gives_back_its_items_its_value_or_its_whole_order(read):
    refund = {"event_date": "20260301", "event_name": "refund", "user_id": "c1"}
    text = ga4(
        refund | {"ecommerce": {"transaction_id": "T1001"}, "items": []},
        refund | {"ecommerce": {"transaction_id": "T1002", "refund_value": 1.5}},
        refund | {"ecommerce": {"transaction_id": "T1003"}, "items": [{"item_id": "Tea", "quantity": 1, "price": 4}]},
    )
    assert read(text)[0]["amount"].sum() == pytest.approx(SPEND - ORDERS["total"][0] - 1.5 - 4)


def test_prices_that_were_converted_at_several_rates_are_taken_in_dollars(read):
    rows = LINES.with_columns(date=lit("20250101"), local=col("price") * pl.when(IS_OFF).then(150).otherwise(1))
    rows = rows.select(
        event_date="date",
        event_name=lit("purchase"),
        user_id="customer",
        items=pl.concat_list(pl.struct("quantity", item_id="item", price="local", price_in_usd="price")),
    )
    assert read(rows.write_ndjson())[0]["amount"].sum() == pytest.approx(SPEND)


@pytest.mark.parametrize(
    ("text", "other"),
    [
        (written(LINES, *WHO, "item", "quantity", "price", total=col("total") + 5), SPEND + 5 * len(ORDERS)),
        (written(LINES, *WHO, amount="total"), LINES["total"].sum()),
        (written(LINES, *WHO, "item", "quantity", unit_price="line"), (LINES["line"] * LINES["quantity"]).sum()),
        (written(LINES, *WHO, "quantity", "price", amount=col("line") * 100), SPEND * 100),
        (written(LINES, *WHO, revenue="line", sales=col("line") * 2), SPEND * 2),
        (written(LINES, *WHO, "item", "price", ilość="quantity"), LINES["price"].sum()),
    ],
    ids=["unexplained total", "each line's or the order's", "header against values", "cents", "two equals", "units"],
)
def test_two_readings_are_refused_with_both_totals_and_each_remedy_gives_its_own(read, monkeypatch, text, other):
    monkeypatch.setattr(reader, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(reader, "_ENOUGH_SALES", 10)
    with pytest.raises(BadInput) as refusal:
        read(text)
    totals = []
    for choice in refusal.value.message.split(", or to "):
        totals.append(read(text, **dict(BadInput(choice).remedy))[0]["amount"].sum())
        assert f"{totals[-1]:,.2f} as" in choice
    assert sorted(totals) == pytest.approx(sorted([SPEND, other]))


def test_a_discount_that_may_be_money_or_a_percentage_is_refused_until_it_is_left_aside(read):
    text = written(LINES, *WHO, "item", "quantity", "price", discount=2)
    with pytest.raises(BadInput, match="discount may hold money or percentages") as refusal:
        read(text)
    assert read(text, **dict(refusal.value.remedy))[0]["amount"].sum() == pytest.approx(SPEND)


@pytest.mark.parametrize("price", [lit(40.0), (col("total") * 0.1).round(2)], ids=["a fare", "a service charge"])
def test_an_item_in_every_order_is_no_total(read, price):
    rows = pl.concat([LINES, ORDERS.with_columns(item=lit("Always"), line=price)]).sort("order")
    assert read(written(rows, *WHO, "item", amount="line"))[0]["amount"].sum() == pytest.approx(rows["line"].sum())


def test_equal_amounts_on_the_lines_of_a_shop_with_one_price_all_count(read):
    assert read(written(LINES, *WHO, "item", amount=9.99))[0]["amount"].sum() == pytest.approx(9.99 * len(LINES))


@pytest.mark.parametrize(
    "money",
    [{"amount": off_or("¥", "$") + col("line").cast(pl.String)}, {"amount": "line", "currency": off_or("jpy", "USD")}],
)
def test_currencies_are_not_added_and_one_can_be_kept(read, money):
    text = written(LINES, *WHO, **money)
    with pytest.raises(BadInput, match=f"{SPEND_OF_SALES:,.2f} in") as refusal:
        read(text)
    assert refusal.value.remedy == [Option("currency", "USD"), Option("currency", "JPY")]
    assert read(text, currency="usd")[0]["amount"].sum() == pytest.approx(SPEND_OF_SALES)


def test_a_symbol_and_its_code_are_one_currency(read):
    assert "USD." in read(written(LINES, *WHO, amount=off_or("USD ", "$") + col("line").cast(pl.String)))[1]


def test_losing_most_lines_is_refused_by_the_columns_name_until_the_rest_is_asked_for(read):
    text = written(LINES, "date", customer_id=pl.when(IS_OFF).then("customer"), amount="line")
    with pytest.raises(BadInput, match=f"customer id is empty in {len(SALES)} of {len(LINES)} lines") as refusal:
        read(text)
    assert read(text, where=refusal.value.remedy[1].value)[0]["amount"].sum() == pytest.approx(SPEND - SPEND_OF_SALES)


@pytest.mark.parametrize("nobody", ["0", "Guest", None])
def test_guests_are_neither_one_customer_nor_the_customer_above(read, nobody):
    guest = pl.when(col("order") % 3 == 0).then(lit(nobody)).otherwise("customer")
    lines, _ = read(written(LINES, once("order"), once("date"), customer=once(guest), amount="line"))
    assert spend_by_customer(lines.drop_nulls()) == spend_by_customer(
        LINES.filter(col("order") % 3 > 0), "customer", "line"
    )


def test_conditions_and_erasures_take_an_orders_later_lines_with_its_first(read, table_of):
    theirs = LINES.filter(customer="c1")["line"].sum()
    assert read(WHOLE["as above"], where="customer=c1")[0]["amount"].sum() == pytest.approx(theirs)
    table = table_of(WHOLE["as above"])
    table.leave_out({"customer": lambda ids: {"c1"} & set(ids)})
    assert read_orders(table, OrderOptions()).read()["amount"].sum() == pytest.approx(SPEND - theirs)


def test_a_status_that_is_asked_for_by_name_is_a_sale_and_views_teach_where_nothing_was_bought(read):
    text = written(LINES, *WHO, "item", amount="line", status=off_or("pending", "view"))
    with pytest.raises(BadInput, match="No sale is left"):
        read(text)
    assert read(text, where="status=pending")[0]["amount"].sum() == pytest.approx(SPEND - SPEND_OF_SALES)
    assert len(read(written(LINES, *WHO, "item", event=lit("view")), needs=["item"])[0]) == len(LINES)


def test_a_mark_on_one_line_leaves_out_that_line_alone(read):
    lines, _ = read(written(LINES, *WHO, "item", amount="line", status=pl.when(item="Pot").then(lit("Return"))))
    assert lines["amount"].sum() == pytest.approx(LINES.filter(col("item") != "Pot")["line"].sum())


def test_sales_that_are_net_already_lose_no_refund_twice(read):
    assert read(written(ORDERS, *WHO, net_sales="total", refunds=1.5))[0]["amount"].sum() == pytest.approx(SPEND)


def test_purchases_may_begin_long_after_the_first_rows(read, monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE_ROWS", 30)
    views = '{"event_date": "20250101", "event_name": "page_view", "user_id": "c1", "items": []}\n' * 40
    assert read(views + ga4())[0]["amount"].sum() == pytest.approx(SPEND)


def test_a_comma_in_a_products_name_does_not_make_a_list(read):
    lines, _ = read(written(ORDERS, *WHO, product=col("item") + ", large", amount="line"))
    assert lines["item"].str.ends_with(", large").all()


def test_distinct_values_are_estimated_past_what_is_held(monkeypatch):
    monkeypatch.setattr(tally, "EXACT_UP_TO", 10_000)
    whole = tally.Distinct()
    for start in range(0, 200_000, 20_000):
        whole.add(tally.Distinct.of(pl.Series(np.arange(start, start + 40_000) % 200_000)))
    assert whole.worded("order") == "about 200,000 orders"
