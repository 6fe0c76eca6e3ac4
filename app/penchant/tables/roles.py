"""The headers that leave no doubt about what a column holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from unicodedata import normalize

from penchant.tables.languages import HEADERS, in_english
from penchant_models.errors import BadInput

_ID = "(id|no|nr|num|number|key|code|ref)"

# Each role has patterns from the surest down. The first pattern that any column matches decides.
_HEADERS = {
    "customer": [
        f"(customer|cust){_ID}",
        f"(client|user|member|buyer|shopper|account){_ID}",
        f"household{_ID}",
        "customer|client|user|member",
    ],
    "visitor": [f"visitor{_ID}?", f"(user|anonymous|cookie|device|player){_ID}|user|ecid|mcid", f"customer{_ID}?"],
    "session": [f"(session|visit){_ID}|session"],
    "order": [
        f"(order|invoice){_ID}",
        f"(transaction|basket|receipt|purchase|booking|bill|cart){_ID}|tid",
        "order|invoice|transaction|basket",
    ],
    "item": [
        f"(item|product|stock|article|movie|variant){_ID}|sku{_ID}?|lineitemsku|asin|isbn",
        "items?|products?|article|(item|product|lineitem)(name|description)",
    ],
    "id": ["id", f"(item|product|stock|article|movie){_ID}|sku{_ID}?", "item|product|article"],
    "quantity": ["quantity|qty", "(order|item|lineitem)(quantity|qty)|(quantity|qty)(ordered|sold)|units(sold)?"],
    "price": ["unitprice|priceeach|priceperunit", "(item|product|lineitem)?price"],
    "amount": [
        "amount|(order|total|purchase|transaction|sales?|line)(amount|value)|(order|line|grand)total|dollarvalue",
        "revenue|sales|spend|total|totalprice|dollars",
    ],
    "date": [
        "(order|invoice|purchase|transaction|booking|sale|event)(date|time|datetime|timestamp)|orderpurchasetimestamp",
        "date|datetime|timestamp|(ordered|purchased)at",
        "createdat|time|day",
    ],
    "rating": ["rating|stars", "(user|review)(rating|score)"],
    "name": ["(item|product|article)(name|title)", "name|title", "(item|product)?description"],
    "text": ["text|description|(item|product)description", "title|headline|(item|product)?name"],
    "category": ["category|(item|product)category|categoryname", "categories", "department|genres?|producttype"],
    "arm": [
        "arm|variant|variation|(test|experiment|treatment|ab)(arm|group|variant)",
        "treatment|group|version|bucket",
    ],
    "margin": ["(unit|gross|profit)?margin"],
    "cost": ["cost(price|peritem|ofgoods(sold)?)|(default)?unitcost|cogs", "cost"],
    "stock": ["stock|inventory|stock(level|quantity|qty)|(quantity|qty|units)instock|inventory(quantity|qty)|onhand"],
    "url": ["(item|product|page)?(url|link)"],
    "image": ["(item|product)?(image|picture|photo)(url|link|src)?", "thumbnail(url)?"],
    "start": ["(subscription|contract|membership)?(start|started|signup|joined|subscribed)(date|at|on)?"],
    "end": [
        "(subscription|contract|membership)?(end|ended|cancel|cancell?ed|cancell?ation|churn)(date|at|on)|end|ended"
    ],
    "fee": ["(monthly|subscription)?fee|mrr|monthly(charges?|price|revenue|amount)"],
    "weight": ["weight|sampleweight"],
}
# In a table of orders, these follow the above. They are taken only once the values bear them out.
_IN_ORDERS = {
    "customer": [
        f"(customer|buyer)unique{_ID}|unique(customer|buyer){_ID}|(person|contact|loyalty|loyaltycard|passenger){_ID}",
        "(customer|client|buyer|user|billing|contact|from|payer)?email(address)?(billing)?",
        "buyer|shopper|household|buyerusername|(customer|client|buyer)name|buyeruserid|loyaltycard",
    ],
    "order": [f"(sales?|salesorder|ticket|payment|charge|checkout){_ID}|ordername|receipt"],
    "item": ["(item|product|variant|seller)sku|(item|product|lineitem)title", "barcode|ean|upc|gtin|plu"],
    "quantity": [
        "(product|line)(quantity|qty)|(quantity|qty)purchased",
        "pieces|pcs|(quantity|qty)(shipped|invoiced|billed)|(sold|ordered|shipped|invoiced|sales?)(quantity|qty)",
    ],
    "price": ["(sale|sales|selling|retail|variant|(item|product|line)unit)price|price(usd|eur|gbp)|itemcost|soldfor"],
    "amount": [
        "net(sales|amount|revenue|total)|(item|row|product|lineitem)(total|totalprice|revenue|subtotal)|line(price|subtotal)",
        "(order)?subtotal|ordertotalamount|(invoice|basket|cart|receipt|transaction)total|extendedprice|gross(sales|amount)?",
        "(amount|total)(paid|spent)|(paid|payment)(amount|value)|purchaserevenue|totalsales|value",
    ],
    "date": [
        "created(date|on)?|date(created|paid|ordered)|(paid|placed|processed|completed|purchased|ordered|sold)(at|date|on)|paymentdate"
    ],
    "currency": ["(order|transaction|payment|price)?currency(code)?|ccy"],
    "status": ["(order|payment|financial|transaction|invoice|purchase|booking|item|line|post)?(status|state|type)"],
    "delivery": ["(fulfill?ment|shipping|shipment|delivery)(status|state)"],
    "event": ["event(name|type)?|action(type)?|behaviou?r(type)?|interaction(type)?|activity(type)?"],
    "undone": ["(is)?(cancell?ed|refund(ed)?|returned|void|voided|test)"],
    "refunded": ["(amount|total)refunded|refund(ed)?(amount|value|total)|(order)?refunds?|refunded"],
    "discount": ["(order|cart|total)?discounts?(amount|total|rate|pct|percent(age)?)?"],
    "surcharge": [
        "(order|total|sales)?(shipping|delivery|postage|freight|tax|taxes|vat|tip)"
        "(amount|total|cost|fee|value|rate|charges?|andhandling)?"
    ],
    "list": ["(line|order)?(items|products|skus|articles|lines)|(item|product)(ids|list|names)|basket|cart|contents"],
}


def squeeze(header: str) -> str:
    """'Customer ID', 'customer_id' and 'customerId' are one header, and so is 'Customer #'."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", header).lower().replace("#", "no"))


def candidates(role: str, columns: Sequence[str]) -> list[str]:
    """The columns whose headers best fit `role`. More than one means that the choice is the user's."""
    return next(_ranks(_HEADERS.get(role, [re.escape(squeeze(role))]), {name: _bare(name) for name in columns}), [])


def in_orders(role: str, headers: Mapping[str, str]) -> list[list[str]]:
    """The columns that may have `role` in a table of orders, in groups of equals from the surest down.

    `headers` has the header by which each column is judged.
    """
    patterns = [*_HEADERS.get(role, ()), *_IN_ORDERS.get(role, ())]
    own = {name: _bare(header) for name, header in headers.items()}
    translated = {name: word for name, header in own.items() if (word := in_english(header, HEADERS)) != header}
    return [*_ranks(patterns, own), *_ranks(patterns, translated)]


def _bare(header: str) -> str:
    """A header without a last remark, as in 'Amount (EUR)'."""
    return squeeze(re.sub(r"\s*[(\[（].*[)\]）]$", "", header))


def _ranks(patterns: Sequence[str], headers: Mapping[str, str]) -> Iterator[list[str]]:
    for pattern in patterns:
        if found := [name for name, header in headers.items() if re.fullmatch(pattern, header)]:
            yield found


def refuse_shared(columns: Mapping[str, str]) -> None:
    """Refuses a column with two roles. A customer may stand for an order, and an item's id for its name."""
    roles: dict[str, str] = {}
    for role, name in columns.items():
        pair = {role, roles.setdefault(name, role)}
        if len(pair) > 1 and pair != {"order", "customer"} and not all(each.startswith("item") for each in pair):
            raise BadInput(f"{name!r} cannot be both the {roles[name]} and the {role} column.", role)
