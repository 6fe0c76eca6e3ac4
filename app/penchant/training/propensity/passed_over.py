"""Corrects the journal for what was shown, so that an item's score stays its chance of selling if it is offered.

An item sells less to those who were not shown it. Learned as it stands, that lowers their scores, so that they are
shown it still less. `penchant_models.propensity.showing` has the statistics.
"""

from datetime import datetime, timedelta

import polars as pl

from penchant.storage import training_queries
from penchant.training.sessions import gather
from penchant.training.stored import Stored
from penchant_models.frames import folded
from penchant_models.propensity import PropensityReport, Scorer
from penchant_models.propensity.showing import as_if_shown
from penchant_models.values import fold

ONE_PAGE = timedelta(seconds=5)
"""Decisions so soon after a session's first count as one. Who gets to later ones depends on who is keen to buy."""
_OFFERS = pl.List(pl.Struct({"item": pl.String, "source": pl.String, "shown_chance": pl.Float64}))


def corrected(model: Stored[PropensityReport, Scorer], sessions: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The sessions with new weights, and a note if those differ. `sessions` are as `with_outcomes` gives them."""
    if not (item := model.scorer.offer):
        return sessions, []
    showings = _showings(model, fold(item), sessions.select("session_id"), sessions.select(pl.min("at")).item())
    met = sessions.with_row_index().join(showings, "session_id", maintain_order="left")
    correction = as_if_shown(*(met[name].to_numpy() for name in ("score", "bought", "weight", "shown_chance")))
    if correction is None:
        return sessions, []
    note = (
        f"{met['shown_chance'].null_count():,} sessions were shown other offers than {item}, and bought it "
        f"{correction.ratio:.0%} as often as if it had been shown. The scores are corrected for that."
    )
    weights = sessions["weight"].clone().scatter(met["index"], correction.weights)
    return sessions.with_columns(weights).filter(weights > 0), [note]


def _showings(model: Stored, item: str, sessions: pl.DataFrame, since: datetime) -> pl.DataFrame:
    """`shown_chance` for the sessions in which the item competed for a place, and null if it lost.

    `score` is the one that it had then. The live version has learned from these sessions, so by its scores each
    retraining would add its own small error to that of the one before.

    A pin or a rule picks its visitors by what the model cannot see, so sessions that it showed the item are left out.
    """
    name, offer = model.version.name, pl.element().struct

    def read(decisions: pl.DataFrame) -> pl.DataFrame:
        offers = pl.col("offers").str.json_decode(_OFFERS)
        own = offers.list.eval(pl.element().filter(folded(offer["item"]) == item)).list.first().struct
        in_cart = pl.col("cart").str.json_decode(pl.List(pl.String)).list.contains(item)
        return decisions.join(sessions, "session_id", "semi").select(
            "session_id",
            "at",
            score=pl.col("scores").str.json_decode(pl.Struct({name: pl.Float64})).struct[0],
            shown_chance=pl.when(own["source"] == name).then(own["shown_chance"].fill_null(1)),
            is_apart=in_cart | (own["source"] != name).fill_null(False),
        )

    return (
        gather(model.database, training_queries.lists_open_to(name, since), read)
        .filter(pl.col("at") <= pl.min("at").over("session_id") + ONE_PAGE)
        .group_by("session_id")
        .agg(pl.max("shown_chance", "score"), pl.any("is_apart"))
        .filter(~pl.col("is_apart"), pl.col("score").is_not_null())
    )
