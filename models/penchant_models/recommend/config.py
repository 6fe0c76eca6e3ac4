"""What a recommender is trained from, and how."""

from typing import Literal, TypeAlias

from pydantic import Field

from penchant_models.config import Strict

Method: TypeAlias = Literal["best_sellers", "item_knn", "user_knn", "ease", "als", "svd", "slope_one"]
Similarity: TypeAlias = Literal["cosine", "jaccard", "pearson"]


class RecommenderConfig(Strict):
    item: str | None = Field(None, title="COL")
    """The column that names the item bought, viewed or rated."""
    order: str | None = Field(None, title="COL")
    """The column that names the order or session. Without it, a customer's lines of one day are one order."""
    customer: str | None = Field(None, title="COL")
    """The column that names the customer. Lines without one still teach which items go together."""
    date: str | None = Field(None, title="COL")
    """The column with each line's date. Without it, orders are held out at random and nothing fades."""
    rating: str | None = Field(None, title="COL")
    """The column with ratings. A rating at or above the mean counts as liking the item."""
    quantity: str | None = Field(None, title="COL")
    """The column with quantities. Lines of zero or less are returns, and are skipped."""
    attribute: str | None = Field(None, title="COL")
    """A column that describes the customer, such as a country. Each of its values gets its own best-sellers."""
    item_name: str | None = Field(None, title="COL")
    """The column with items' names, by which postage and fees are told from products and left out."""
    keep: tuple[str, ...] = Field((), title="ITEM")
    """The id of an item that is a product, though its name reads as postage or a fee."""
    method: tuple[Method, ...] = ()
    """A method to compare. By default, all that fit the data."""
    similarity: Similarity | None = None
    """How nearest neighbours are measured. By default it is tuned."""
    regularization: float | None = Field(None, gt=0, le=1e9)
    """EASE's penalty. By default it is tuned."""
    factors: int | None = Field(None, ge=1, le=512)
    """The number of factors of ALS and SVD. By default 48 for ALS, and tuned for SVD."""
    half_life_days: float | None = Field(None, ge=0.01)
    """The age at which an order counts half. By default, a quarter of the time that the data covers."""
    blend: bool = True
    """Learn a blend of the best methods and the customer's history, and serve it if it wins."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of every random choice."""
