"""Names the installation's currency, and the rates by which it converts orders in others."""

from datetime import UTC, date, datetime, time

from pydantic import Field

from penchant.domain.money import Currencies, Currency, Rates
from penchant.operations.installation import Installation
from penchant.storage import currencies, settling
from penchant.storage.orders import named_in_a_currency, unconverted
from penchant.storage.usual_currency import convert_in_steps
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option


class Setting(Strict):
    currency: Currency | None = Field(None, title="CODE")
    """The currency in which sales are added up, such as USD. A new one drops the rates, and converts orders anew."""
    rate: Rates = Field(default_factory=dict, title="CODE=X")
    """What one unit of another currency is worth in the installation's, such as JPY=0.0067."""
    since: date | None = None
    """Convert the orders from this day on anew. Otherwise an order keeps the rate that it has."""


class Standing(Currencies):
    unconverted: dict[str, float]
    """The revenue, in each currency that has no rate, that is left out of all sums."""


def show(installation: Installation) -> Standing:
    with installation.database.read() as connection:
        return Standing(**dict(currencies.read(connection)), unconverted=unconverted(connection))


def change(installation: Installation, setting: Setting) -> Standing:
    """Orders that had no rate get one at once, in results and readouts too."""
    with installation.database.write() as connection:
        settling.exclude_others(connection)
        old = currencies.read(connection)
        own = setting.currency or old.currency
        if own is None:
            raise BadInput(f"Name the installation's own currency, as in {Option('currency', 'USD')}.", "currency")
        if own in setting.rate:
            raise BadInput(f"{own} is the installation's own currency, and needs no rate.", "rate")
        is_new = own != old.currency
        currencies.put(connection, Currencies(currency=own, rates=({} if is_new else old.rates) | setting.rate))
        since = datetime.combine(date(1970, 1, 1) if is_new else setting.since or date.max, time(), UTC)
        ids = named_in_a_currency(connection, since)
        rates = "".join(f", {code} at {rate:g}" for code, rate in setting.rate.items())
        installation.log(connection, "set currency", own + rates)
    convert_in_steps(installation.database, ids)
    return show(installation)
