"""The headers that leave no doubt about what a column holds."""

import re
from collections.abc import Sequence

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
    "category": ["category|(item|product)category|categoryname", "department|genres?|producttype"],
    "arm": [
        "arm|variant|variation|(test|experiment|treatment|ab)(arm|group|variant)",
        "treatment|group|version|bucket",
    ],
    "margin": ["(unit|gross|profit)?margin"],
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


def squeeze(header: str) -> str:
    """'Customer ID', 'customer_id' and 'customerId' are one header, and so is 'Customer #'."""
    return re.sub(r"[\W_]+", "", header.lower().replace("#", "no"))


def candidates(role: str, columns: Sequence[str]) -> list[str]:
    """The columns whose headers best fit `role`. More than one means that the choice is the user's."""
    bare = {name: squeeze(re.sub(r"\s*[(\[].*[)\]]$", "", name)) for name in columns}  # "Amount (EUR)"
    for pattern in _HEADERS.get(role, [re.escape(squeeze(role))]):
        if found := [name for name in columns if re.fullmatch(pattern, bare[name])]:
            return found
    return []
