"""What the fitted models of every kind have in common."""

from collections.abc import Iterable

from penchant_models.offers import Offer, OfferSource, Shopper, first_offers, with_best_sellers
from penchant_models.report import Report
from penchant_models.values import as_id, fold


class Fitted:
    """A fitted model. It prints as one line, and a notebook draws its report."""

    report: Report
    """What the fit found."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.report.in_a_line()}>"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Offering(Fitted):
    """A fitted model that offers items."""

    scorer: OfferSource

    def offers(self, cart: Iterable[object] = (), *, customer: object = None, limit: int = 10) -> list[Offer]:
        """The best offers for a cart of item ids, filled up with best-sellers. Only a recommender knows customers."""
        items = [cart] if isinstance(cart, str | int) else cart
        profile = None if customer is None else self._profile_of(as_id(str(customer)))
        shopper = Shopper([fold(as_id(str(item))) for item in items], profile=profile)
        return first_offers(with_best_sellers(self.scorer, shopper), shopper.cart, limit)

    def _profile_of(self, customer_id: str) -> str | None:
        return None
