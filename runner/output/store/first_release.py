"""The result.json of release 0.1.0, in today's fields."""

from typing import Any


def completed(content: dict[str, Any]) -> dict[str, Any]:
    """Work out the fields that it lacked. It had one model, described in its study."""
    study, codes = content["study"], {notice["code"] for notice in content["notices"]}
    scaler = "minmax" if "rescaled" in codes else study["preprocess"]["name"]
    model = content["model"] | {
        "fixed": study["model"].get("estimator", {}),
        "preprocessing": {"scaler": None if scaler == "none" else scaler},
        "calibrated": "calibrated" in codes,
        "best": content["best_index"],
    }
    metric = content["metrics"][0]["name"]
    origin = {"model": model["name"], "folds": content["n_splits"]}
    candidates = [origin | entry for entry in content["candidates"]]
    timed = any(column["role"] == "time" for column in content["dataset"]["columns"])
    forward = timed or content["splits"]["strategy"] == "time_series"
    return content | {
        "splits": content["splits"] | {"forward": forward},
        "training_scores": content["training"] and {metric: content["training"]},
        "models": [model],
        "candidates": candidates,
        "best": origin | content["best"],
    }
