import polars as pl

from penchant_models.fees import is_fee


def fees(names):
    return pl.DataFrame({"name": names}).filter(is_fee(pl.col("name")))["name"].to_list()


def test_only_a_name_that_is_wholly_a_charge_is_a_fee():
    charges = ["POSTAGE", "UK Postage", "Shipping & Handling", "next-day delivery", "delivery_fee", "Sales Tax"]
    products = ["Baby carriage", "Bag fee", "Ocean Charge", "Postage stamps", "Manual toothbrush", "post", "M", None]
    assert fees(charges + products) == charges


def test_online_retails_charges_are_found_and_no_product_is(real_data):
    lines = pl.read_csv(real_data("online_retail.csv.gz"), infer_schema=False).drop_nulls("CustomerID")
    assert set(fees(lines["Description"].unique())) == {
        *("POSTAGE", "DOTCOM POSTAGE", "CARRIAGE", "Next Day Carriage"),
        *("PACKING CHARGE", "Bank Charges", "Manual", "Discount"),
    }
    assert fees(pl.read_csv(real_data("instacart_products.csv.gz"))["product_name"]) == []
