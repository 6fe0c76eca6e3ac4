"""The rows of `Evidence.features`: what the blend is told of each candidate."""

# What the items of the visit say of the candidate.
PULL, NEW_PULL, RARE_PULL, PULL_SHARE, LOG_PULL, BEST_LINK, SECOND_PULL, SECOND_RARE_PULL, NEXT_DOOR, NEARBY = range(10)
# What the customer's history says of it.
SUITS, BOUGHT, TIMES, FADED_SHARE, FRESH, GROUP_SALES = range(10, 16)
# The candidate itself: the rows of `ItemTables.traits`.
SALES, FRESH_SALES, LOYALTY, AGE, ORDER_SIZE, LATEST_SALES, IDLE, LINKED, BEST_LINKED = range(16, 25)
TRAITS = slice(SALES, BEST_LINKED + 1)
# The shopper, and so the same for every candidate. After these come the means of the first traits over the visit.
SEED_COUNT, ORDER_COUNT, BOUGHT_COUNT, FAMILIAR = range(25, 29)
VISIT_TRAITS = 5
FEATURES = FAMILIAR + 1 + VISIT_TRAITS

OF_FORMAT_1 = [
    PULL, PULL_SHARE, BEST_LINK, SECOND_PULL, NEXT_DOOR, NEARBY, SUITS, TIMES, FADED_SHARE, FRESH, GROUP_SALES,
    SALES, FRESH_SALES, LOYALTY, SEED_COUNT, ORDER_COUNT, FAMILIAR,
]  # fmt: skip
"""What a blend that was stored in format 1 weighs, in its order."""
