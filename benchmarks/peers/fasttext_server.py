"""A typical FastAPI server for a fastText model. Arguments: MODEL PORT."""

import sys

import fasttext
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from benchmarks.peers.tokenization import join_tokens

model = fasttext.load_model(sys.argv[1])
app = FastAPI()


class PredictRequest(BaseModel):
    texts: list[str]


def predict_texts(body: PredictRequest) -> JSONResponse:
    results = []
    for labels, probabilities in zip(*model.predict(join_tokens(body.texts), k=-1), strict=True):
        names, scores = [label.removeprefix("__label__") for label in labels], probabilities.tolist()
        scores_by_name = dict(zip(names, scores, strict=True))
        results.append(
            {"sentiment": names[0], "confidence": scores[0], "probabilities": scores_by_name, "status": "ok"}
        )
    return JSONResponse({"results": results})  # A dict would pass through FastAPI's slow encoder.


# FastAPI runs a synchronous handler on a thread, which its documentation recommends for blocking work.
app.post("/thread/predict")(predict_texts)


@app.post("/predict")
async def predict_on_event_loop(body: PredictRequest) -> JSONResponse:
    """Predict with the least overhead, at the cost of blocking other requests."""
    return predict_texts(body)


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="warning")
