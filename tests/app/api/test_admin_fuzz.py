"""Made-up requests to every admin route, on an installation that has a model of each kind, experiments and traffic."""

from collections import defaultdict

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.released import RELEASE
from tests.servers import ThreadServer

# These make the server call an address that the request names, so made-up requests must not reach them.
CALLS_OUT = ("/v1/admin/webhooks", "/v1/admin/target")
NAMES = {
    "models": "hotel",
    "drift": "hotel",
    "groups": "hotel",
    "audiences": "valued",
    "placements": "summary",
    "experiments": "pay-later",
    "items": "cab",
    "values": "customer-0000003",
}
"""What exists, by the word before it in a path."""
MODELS = dict.fromkeys(["rules", "itemsets", "prospects", "companions"], "baskets")
MODELS |= {"values": "clv", "breakdown": "clv", "offers": "recommender"}
"""The model for a route that needs another kind, by the word after its name."""
QUERY = {"version": 1, "item": "cab", "left": "hotel", "right": "cab", "like": NAMES["values"], "audience": "valued"}


@pytest.fixture
def server(both_storages, cli, settings, request):
    cli("restore", RELEASE / "penchant.backup")
    for webhook in cli.json("webhooks", "list"):
        cli("webhooks", "delete", webhook["id"])
    with ThreadServer(request.getfixturevalue("installation"), run_jobs=False) as running:
        yield running


def aim_at_what_exists(case):
    words = case.path.split("/")
    for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
        if word.startswith("{") and before in NAMES:
            case.path_parameters[word[1:-1]] = MODELS.get(after, NAMES[before])
    case.query = {name: QUERY.get(name, value) for name, value in (case.query or {}).items()}


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
def test_schemathesis_gets_no_server_error_from_the_admin_api(server):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    headers = {"Authorization": f"Bearer {server.key('admin').key}"}
    statuses, faults = defaultdict(set), {}

    def send(case):
        status = case.call(server.url, headers=headers, timeout=120).status_code
        statuses[case.operation.label].add(status)
        if status >= 500:
            faults[case.operation.label] = (dict(case.path_parameters or {}), case.query, case.body)

    for operation in sorted(operations, key=lambda each: ["get", "post", "patch", "put", "delete"].index(each.method)):
        if not operation.path.startswith("/v1/admin") or operation.path.startswith(CALLS_OUT):
            continue

        @settings(max_examples=8, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]))
        def send_as_made_and_aimed(case):
            send(case)
            if any(f"/{word}/{{" in case.path for word in NAMES):
                aim_at_what_exists(case)
                send(case)

        send_as_made_and_aimed()

    assert faults == {}
    assert {200, 404, 422} <= set().union(*statuses.values())
    questions = [label for label in statuses if label.startswith("GET /v1/admin/models")]
    assert [label for label in questions if 200 not in statuses[label]] == []
