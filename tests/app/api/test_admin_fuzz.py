import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

# These make the server call an address that the request names, so made-up requests must not reach them.
CALLS_OUT = ("/v1/admin/webhooks", "/v1/admin/target")


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
def test_schemathesis_gets_no_server_error_from_the_admin_api(both_storages, server):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    headers = {"Authorization": f"Bearer {server.key('admin').key}"}
    statuses, faults = set(), {}

    for operation in operations:
        if not operation.path.startswith("/v1/admin") or operation.path.startswith(CALLS_OUT):
            continue

        @settings(max_examples=8, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]))
        def send(case):
            status = case.call(server.url, headers=headers).status_code
            statuses.add(status)
            if status >= 500:
                faults[case.operation.label] = (case.path_parameters, case.query, case.body)

        send()

    assert faults == {}
    assert {200, 404, 422} <= statuses
