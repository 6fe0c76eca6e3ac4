from penchant_models.lifetime.simulate import simulate_purchases

AUDIENCE = {"name": "long stay", "rule": {"any": [{"all": [{"feature": "nights", "op": ">", "value": 19}]}]}}
PLACEMENT = {"name": "summary", "experiences": [{"name": "extras", "audience": "long stay"}, {"name": "usual"}]}


def test_a_site_set_up_over_http_decides_at_once(server):
    server.admin.put("/audiences/long stay", json=AUDIENCE).raise_for_status()
    server.admin.put("/placements/summary", json=PLACEMENT | {"holdback": 0}).raise_for_status()
    assert server.decide(placement="summary", features={"nights": 20})["experience"]["name"] == "extras"
    assert server.admin.delete("/audiences/long stay").status_code == 409
    assert server.admin.delete("/placements/summary").status_code == 204
    assert server.admin.get("/placements/summary").status_code == 404


def test_a_put_takes_its_name_from_the_path(server):
    arms = [{"name": "control"}, {"name": "new", "content": {"show": "new"}}]
    bodies = {
        "/audiences/long stay": {"rule": AUDIENCE["rule"]},
        "/placements/summary": {"experiences": PLACEMENT["experiences"]},
        "/experiments/test": {"placement": "summary", "arms": arms},
    }
    for path, body in bodies.items():
        assert server.admin.put(path, json=body | {"name": "other"}).json()["field"] == "name"
        saved = server.admin.put(path, json=body).json()
        assert (saved["name"], saved) == (path.split("/")[2], server.admin.get(path).json())


def test_a_dry_run_lists_the_changes_and_makes_none(server):
    changes = server.admin.post("/site?dry_run=true", json={"audiences": [AUDIENCE], "placements": [PLACEMENT]}).json()
    assert [(change["action"], change["name"]) for change in changes] == [("add", "long stay"), ("add", "summary")]
    assert server.admin.get("/site").json() == {"audiences": [], "placements": []}


def test_a_mistake_is_a_problem_document_that_names_its_field(server):
    response = server.admin.put("/placements/summary", json=PLACEMENT | {"experiences": [{"name": "a/b"}]})
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert response.json()["field"] == "experiences[0].name"


def test_an_item_whose_id_holds_a_slash_can_be_changed_and_deleted(server):
    server.admin.post("/items", json=[{"item": "rolls/buns", "price": 2}, {"item": "ROLLS/BUNS", "stock": 0}])
    item = server.admin.get("/items/rolls/buns").json()
    assert (item["price"], item["stock"]) == (2, 0)
    assert server.admin.patch("/items/rolls/buns", json={"stock": 4}).json() == item | {"stock": 4}
    assert server.admin.patch("/items/rolls/buns", json={"item": "jam", "stock": 4}).status_code == 422
    assert [server.admin.delete("/items/rolls/buns").status_code for _ in range(2)] == [204, 404]


def test_versions_are_shown_promoted_and_rolled_back(server, cli, tmp_path):
    simulate_purchases(300).write_csv(tmp_path / "log.csv")
    for _ in range(2):
        cli("train", "clv", tmp_path / "log.csv")
    assert server.admin.post("/models/clv/rollback").json()["version"] == 1
    assert server.admin.post("/models/clv/promote", json={"version": 2}).json()["live"]
    assert server.admin.get("/models/clv").json()["customers"] == 300
    assert server.admin.get("/models/clv?version=7").status_code == 404
