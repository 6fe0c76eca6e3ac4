"""The simulated airline's shop: a catalogue of extras, and orders from customers who each favour one category."""

from datetime import date

import numpy as np
import polars as pl

from penchant_models.lifetime.simulate import Population, simulate_purchases

# Item, price and description, by category. The first and fourth of each tend to bring the next with them.
_SHELVES = {
    "Bags": [
        ("Checked bag", 35, "One checked bag of up to 23 kg in the hold"),
        ("Second bag", 45, "A second checked bag of up to 23 kg in the hold"),
        ("Bag protection", 6, "Insurance for a checked bag that is lost or damaged"),
        ("Cabin bag", 18, "A large cabin bag in the overhead locker"),
        ("Priority boarding", 9, "Board first, with room in the overhead locker"),
        ("Ski bag", 55, "Skis, poles and boots in the hold"),
    ],
    "Business": [
        ("Fast track", 8, "Skip the queue at airport security"),
        ("Lounge pass", 32, "A quiet airport lounge with food, drinks and wifi"),
        ("Wifi", 12, "Fast wifi on board for the whole flight"),
        ("Cab", 48, "A private car transfer between the airport and the city"),
        ("Flexible ticket", 40, "Change your flight free of charge"),
        ("Extra legroom", 28, "A seat with extra legroom at the front of the cabin"),
    ],
    "Family": [
        ("Seats together", 16, "A seat for each child beside the family"),
        ("Kids meal", 7, "A hot meal on board for a child"),
        ("Activity pack", 5, "Games and colouring for a child on board"),
        ("Car hire", 120, "A family car from the airport for the whole trip"),
        ("Child car seat", 22, "A child seat fitted in your hire car or transfer"),
        ("Travel insurance", 38, "Insurance for the family against illness and a cancelled trip"),
    ],
    "Holiday": [
        ("Hotel", 240, "A lovely hotel room in the city, with free cancellation"),
        ("Breakfast", 30, "Breakfast at your hotel each morning"),
        ("Experience", 65, "A guided city tour with a local"),
        ("Museum pass", 42, "Skip the queue at the best museums in the city"),
        ("Dinner for two", 58, "A wonderful three-course meal with wine in the city"),
        ("Champagne", 24, "A bottle of champagne served on board"),
    ],
}
_PER_SHELF = 6
_COUNTRIES = {"GB": 0.6, "US": 0.15, "ES": 0.15, "NL": 0.1}


def simulate_items(seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    rows = [
        (name.lower().replace(" ", "-"), name, shelf, *rest) for shelf in _SHELVES for name, *rest in _SHELVES[shelf]
    ]
    items = pl.DataFrame(rows, ["item", "name", "category", "price", "description"], orient="row")
    return items.with_columns(
        margin=random.uniform(0.1, 0.8, items.height).round(2), stock=random.integers(50, 500, items.height)
    )


def simulate_orders(customers: int = 3000, last_day: date = date(2026, 12, 31), seed: int = 0) -> pl.DataFrame:
    """Order lines over two years. When customers order follows the BG/NBD model."""
    random, items = np.random.default_rng(seed), simulate_items(seed)
    orders = simulate_purchases(customers, Population(buying=(1.2, 14), leaving=(0.6, 4)), last_day=last_day, seed=seed)
    customer = orders["customer_id"].rank("dense").to_numpy() - 1
    order, item = np.nonzero(_baskets(random.integers(len(_SHELVES), size=customers)[customer], random))
    countries = random.choice(list(_COUNTRIES), customers, p=list(_COUNTRIES.values()))
    return pl.DataFrame(
        {
            "order": order + 100_001,
            "customer": orders["customer_id"].gather(order),
            "date": orders["timestamp"].gather(order).cast(pl.Datetime("us")),
            "item": items["item"].gather(item),
            "quantity": 1 + random.poisson(0.25, len(order)),
            "price": items["price"].gather(item),
            "country": countries[customer[order]],
        }
    )


def _baskets(favourite: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Orders × items, true where bought. `favourite` is each order's shelf."""
    shelf, place = np.divmod(np.arange(len(_SHELVES) * _PER_SHELF), _PER_SHELF)
    chance = np.where(shelf == favourite[:, None], 0.3, 0.03) / (1 + place / 3)
    bought: np.ndarray = random.random(chance.shape) < chance
    bought[np.arange(len(favourite)), favourite * _PER_SHELF + random.integers(_PER_SHELF, size=len(favourite))] = True
    bought[:, 1::3] |= bought[:, 0::3] & (random.random(bought[:, 0::3].shape) < 0.45)
    return bought
