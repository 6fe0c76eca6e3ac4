"""What editors and viewers may open and do in the console. Keys, webhooks and people's data are left to admins."""

from contextvars import ContextVar
from urllib.parse import unquote, urlsplit

from penchant.domain.keys import Role
from penchant.domain.rights import Rights

RIGHTS = Rights(
    "/console",
    viewer=[
        "GET (|overview) overview/* propensity uplift cross-sell lifetime-value",
        "GET models models/* models/*/(versions|report) models/*/versions/*/(rules|neighbours)",
        "GET models/*/tables/(segments|importance|policies|rules|itemsets|neighbours).*",
        "GET audiences audiences/* audiences/*/(measured|export|plan) models/*/audiences/find",
        "GET placements placements/*/overview experiments experiments/*/(overview|readout)",
        "GET live live/(days|results|refusals|drift|audit) live/(drift|audit)/* playground catalogue jobs jobs/*",
        "GET known/(items|categories)",
        "POST sign-out playground audiences/measure experiments/*/projection",
    ],
    editor=[
        "GET start start/* start/*/columns (placements|experiments)/new (placements|experiments)/*/edit",
        "GET catalogue/item schedules/new schedules/*/edit",
        "POST live/drift/* catalogue/(row|item|delete) schedules/new schedules/*/edit",
        "POST start/files start/*/(delete|train|analyze) jobs/*/cancel jobs/schedules/*/delete",
        "POST models/*/(promote|rollback|resume|best-audience|delete) models/*/segments/*/title",
        "POST audiences audiences/*/delete placements/new placements/*/(edit|delete) experiments/(new|plan)",
        "POST experiments/*/(edit|start|widen|stop|ship|end-holdback|learn|uplift|delete)",
    ],
)

signed_in_as = ContextVar[Role]("signed_in_as", default="viewer")
"""The role of whoever made this request. Macros have no page's context, so `may` reads it from here."""


def may(address: str, method: str = "GET") -> bool:
    """Whether the reader may use this address. Templates ask it, so as to show no control that would be refused."""
    return signed_in_as.get() in RIGHTS.roles_for(method, unquote(urlsplit(address).path))
