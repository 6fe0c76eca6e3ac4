"""`penchant serve` as a command."""

import json
import logging
import socket

import numpy as np
import polars as pl
import pytest

from penchant.operations import models
from penchant.operations.logs import JsonLines
from penchant.storage.hot.claim import sole_server


def test_what_cannot_be_served_is_refused_in_one_message(cli, settings, monkeypatch):
    assert "PENCHANT_REDIS_URL" in cli("serve", "--workers", 2, status=2).stderr
    with sole_server(settings.home):
        assert "already running" in cli("serve", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", "--port", taken.getsockname()[1], status=2).stderr
    monkeypatch.setenv("PENCHANT_REDIS_URL", "localhost:6379")
    assert "PENCHANT_REDIS_URL" in cli("serve", status=2).stderr


def test_a_fault_is_logged_by_its_place_and_never_by_its_words(server, caplog, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("a private value")

    monkeypatch.setattr(server.engine.sessions, "update", fail)
    with caplog.at_level(logging.ERROR):
        problem = server.decide(status=500)
    line = JsonLines().format(caplog.records[0])
    assert (json.loads(line)["error"], json.loads(line)["trace"][-1].split()[-1]) == ("RuntimeError", "fail")
    assert "private" not in line + problem["detail"]


def test_http_gives_the_score_and_shap_values_of_xgboost_and_shap(cli, server, real_data):
    import shap
    import xgboost

    path = real_data("airline_bookings.csv")
    cli("train", "propensity", path, "--target", "wants_extra_baggage", "--name", "bags")
    server.catch_up()
    scorer = models.stored(server.installation, "bags").scorer
    rows = pl.read_csv(path.read_text("latin-1").encode()).select(scorer.features).sample(100, seed=0).to_dicts()

    def code(feature, value):
        levels = [level.lower() for level in feature.levels]
        return (
            value if not levels else levels.index(str(value).lower()) if str(value).lower() in levels else len(levels)
        )

    booster = xgboost.Booster(model_file=bytearray(scorer.xgboost_model))
    encoded = np.array(
        [[code(feature, row[feature.name]) for feature in scorer.schema.features] for row in rows], float
    )
    names, types = booster.feature_names, booster.feature_types
    matrix = xgboost.DMatrix(encoded, feature_names=names, feature_types=types, enable_categorical=True)
    expected = zip(rows, booster.predict(matrix), shap.TreeExplainer(booster).shap_values(matrix), strict=True)
    for row, score, values in expected:
        bags = server.decide(features=row, explain=True)["propensity"]["bags"]
        contributions = {reason["feature"]: reason["contribution"] for reason in bags["reasons"]}
        assert bags["score"] == pytest.approx(score, abs=1e-5)
        assert [contributions[name] for name in scorer.features] == pytest.approx(values, abs=1e-4)
