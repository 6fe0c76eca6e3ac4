"""The servers that `serving.py` measures Penchant against, each at its best settings. Run in a folder that it wrote.

`fastapi_app` is what a careful engineer would write by hand: a Redis session, XGBoost's score and its SHAP values.
`BatchedScore` is an MLServer runtime that only scores rows which the caller has already encoded.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import xgboost


def booster() -> xgboost.Booster:
    model = xgboost.Booster(model_file="model.ubj")
    model.set_param("nthread", 1)
    return model


def encoded(features: dict[str, Any], codes: dict[str, dict[str, int] | None]) -> list[float]:
    return [
        float(features[name]) if levels is None else levels.get(str(features[name]).strip().lower(), len(levels))
        for name, levels in codes.items()
    ]


def fastapi_app() -> Any:
    import orjson
    from fastapi import FastAPI, Response
    from pydantic import BaseModel
    from redis.asyncio import Redis

    class Asked(BaseModel):
        session_id: str
        features: dict[str, float | str]

    app, model, codes = FastAPI(), booster(), json.loads(Path("codes.json").read_text())
    names, types = list(codes), model.feature_types
    redis = Redis.from_url(os.environ["REDIS_URL"], decode_responses=True, socket_timeout=None)

    @app.post("/v1/decide")
    async def decide(asked: Asked) -> Response:
        key, pipeline = f"peer:{asked.session_id}", redis.pipeline(transaction=False)
        pipeline.execute_command("HSET", key, *(part for pair in asked.features.items() for part in pair))
        pipeline.expire(key, 1800).hgetall(key)
        row = np.array([encoded((await pipeline.execute())[-1], codes)], np.float32)
        score = model.inplace_predict(row, validate_features=False)[0]
        matrix = xgboost.DMatrix(row, feature_types=types, enable_categorical=True, nthread=1)
        shap = model.predict(matrix, pred_contribs=True, validate_features=False)[0, :-1]
        reasons = {names[place]: float(shap[place]) for place in np.argsort(-np.abs(shap))[:3]}
        return Response(orjson.dumps({"score": float(score), "reasons": reasons}), media_type="application/json")

    return app


if "MLSERVER_HTTP_PORT" in os.environ:
    from mlserver import MLModel
    from mlserver.codecs import NumpyCodec
    from mlserver.types import InferenceRequest, InferenceResponse

    class BatchedScore(MLModel):
        async def load(self) -> bool:
            self.model = booster()
            return True

        async def predict(self, payload: InferenceRequest) -> InferenceResponse:
            scores = self.model.inplace_predict(NumpyCodec.decode_input(payload.inputs[0]), validate_features=False)
            return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("score", scores)])
