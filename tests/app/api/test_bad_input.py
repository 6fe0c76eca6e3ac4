"""Whatever is sent gets a clear refusal, and never a fault."""

import socket

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from penchant.domain.decisions import DecisionRequest
from penchant.domain.events import Event
from penchant.storage.decisions import decisions
from penchant.storage.events import events

REFUSED = {
    "session_id": [{}, {"session_id": " "}, {"session_id": "x" * 201}, {"session_id": "a\0b"}, {"session_id": True}],
    "features.a": [{"features": {"a": value}} for value in ([1], {"b": 1}, "x" * 5001, "a\0", 2**53 + 1)],
    "features": [{"features": {f"f{n}": 1 for n in range(501)}}, {"features": []}],
    "cart": [{"cart": ["x"] * 2001}, {"cart": "tea"}],
    "cart[1]": [{"cart": ["tea", None]}],
    "limit": [{"limit": 101}, {"limit": -1}],
    "consent": [{"consent": "perhaps"}],
    "sesion": [{"sesion": "s"}],
}


def test_a_refusal_is_a_problem_document_that_names_the_field(server):
    for field, bodies in REFUSED.items():
        for body in bodies:
            response = server.http.post(
                "/v1/decide", json=body if field == "session_id" else {"session_id": "s"} | body
            )
            assert (response.status_code, response.json()["field"]) == (422, field)
            assert response.headers["content-type"] == "application/problem+json"
    assert "goes in `features`" in server.decide(stay=3, status=422)["detail"]
    wrong_method = server.http.get("/v1/decide")
    assert (wrong_method.status_code, wrong_method.json()["detail"]) == (405, "This path takes POST.")


def test_null_stands_for_any_field_that_may_be_left_out(server):
    def nulls(shape):
        return dict.fromkeys(shape.model_fields)

    assert server.http.post("/v1/decide", json=nulls(DecisionRequest) | {"session_id": "s"}).status_code == 200
    purchase = nulls(Event) | {"id": "1", "type": "purchase", "session_id": "s"}
    lines = [{"item": "tea", "quantity": None, "price": 3}]
    server.http.post("/v1/events", json={"events": [purchase, purchase | {"id": "2", "items": lines}]})
    assert {row.id: row.value for row in server.rows(events)} == {"1": None, "2": 3}


@pytest.mark.parametrize("path", ["/v1/decide", "/v1/events", "/v1/admin/site"])
def test_a_body_that_is_broken_deep_or_large_is_refused(server, path):
    client = server.client(server.key("admin").key, **{"Content-Type": "application/json"})
    infinite = b'{"session_id": "s", "features": {"a": 1e999}}'
    for body in (b"", b"{", b"\xff", b'{"session_id": "\\ud800"}', infinite, b"[" * 500_000, b'{"a":' * 100_000):
        assert client.post(path, content=body).status_code == 422
    chunked = client.post(path, content=(b" " * 2**20 for _ in range(5)))
    assert (chunked.status_code, "limit of" in chunked.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("path", "kind"),
    [("/v1/decide", "text/plain"), ("/v1/admin/site", "text/plain"), ("/v1/admin/site", "multipart/form-data")],
)
def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(server, path, kind):
    headers = f"Host: x\r\nAuthorization: Bearer {server.key('admin').key}\r\nContent-Type: {kind}"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {2**32}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_awkward_text_is_stored_as_it_came(both_storages, server):
    text = "'\"\\u0000 %s :x ? {a} }: ü 😀 \u2028"
    features = {text + "!": text + "\n\t", "tiny": 5e-324, "whole": 2**53, "huge": 9.9e307}
    for session in (text + "!", "}", "null", "123"):
        server.decide(session_id=session, customer_id=session, features=features)
        server.events({"id": session, "type": "View", "session_id": session, "features": features})
    assert {row.customer_id for row in server.rows(decisions)} == {text + "!", "}", None, "123"}
    assert [(row.type, row.features) for row in server.rows(events)] == [("view", features)] * 4
    assert [row.features for row in server.rows(decisions)] == [features | {"session.decisions": 1}] * 4


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
@pytest.mark.parametrize("path", ["/v1/decide", "/v1/events", "/v1/admin/preview"])
def test_schemathesis_finds_no_fault(both_storages, server, shop, path):
    shop.propensity()
    shop.baskets()
    operation = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())[path]["POST"]
    headers = {"Authorization": f"Bearer {server.key('admin').key}"}
    statuses = set()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]))
    def send(case):
        checks = [not_a_server_error, response_schema_conformance]
        statuses.add(case.call_and_validate(server.url, headers=headers, checks=checks).status_code)

    send()
    assert {200, 422} <= statuses
