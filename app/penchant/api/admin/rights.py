"""What editors and viewers may ask of the admin API. Keys, webhooks and people's data are left to admins."""

from penchant.domain.rights import Rights

RIGHTS = Rights(
    "/v1/admin",
    viewer=[
        "GET models models/* models/*/(report|segments|rules|itemsets|companions)",
        "GET site audiences audiences/* audiences/*/export placements placements/* items items/**",
        "GET experiments experiments/* experiments/*/(readout|projection)",
        "GET results currency refusals ignored drift drift/* audit/groups/*",
        "GET jobs jobs/* schedules target/(on-device|feed)",
        "POST preview models/*/audiences/measure experiments/plan",
    ],
    editor=[
        "GET uploads sources (uploads|sources)/*/columns",
        "POST uploads jobs jobs/*/cancel models/*/(promote|rollback|resume) models/*/audiences/find site items",
        "POST experiments experiments/(plan-from-history|analyze)",
        "POST experiments/*/(start|widen|stop|ship|end-holdback|learn)",
        "PUT (audiences|placements|experiments|schedules)/*",
        "PATCH items/** models/*/segments/*",
        "DELETE (audiences|placements|experiments|schedules|models|uploads)/* items/**",
    ],
)
