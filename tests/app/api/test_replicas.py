"""Two `penchant serve` processes on one Postgres and a three-node Redis Cluster."""

from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant.storage.decisions import decisions
from tests.servers import ProcessServer, redis_cluster
from tests.services import wait_until
from tests.shop import Shop, propensity_scorer

SESSIONS = [f"visit-{number}" for number in range(12)]


def test_sessions_move_between_replicas_and_outlive_one(postgres):
    with redis_cluster() as nodes:
        installation = Installation.open(Settings(database_url=postgres.new_database(), redis_url=nodes[0].url()), "")
        shop = Shop(installation)
        shop.propensity()
        replicas = [
            ProcessServer(installation, redis_url=node.url(), decision_deadline_ms=30_000) for node in nodes[:2]
        ]
        with replicas[0] as one, replicas[1] as other:
            for stay, session in enumerate(SESSIONS, start=9):
                one.decide(session_id=session, features={"stay": stay})
                other.events({"type": "view", "session_id": session, "features": {"party": 1}})
                other.decide(session_id=session, features={"channel": "App"})
            for node in nodes:
                with node.client() as client:
                    assert client.keys("penchant:session:*")

            shop.propensity("seats", "seat")
            for replica in replicas:
                wait_until(lambda replica=replica: "seats" in replica.decide(features={"party": 3})["propensity"])
            other.process.kill()

            for stay, session in enumerate(SESSIONS, start=9):
                decision = one.decide(session_id=session)
                seen = {"stay": stay, "party": 1, "channel": "App", "session.events.view": 1}
                assert decision["propensity"]["bags"]["score"] == propensity_scorer("bag").explain(seen).score
                assert decision["degraded"] == []
            journal = sorted(
                (row.session_id, row.sequence) for row in one.rows(decisions) if row.session_id in SESSIONS
            )
            assert journal == sorted((session, sequence) for session in SESSIONS for sequence in (1, 2, 3))
        installation.database.close()
