import numpy as np
import pandas as pd
from scipy.special import expit

TARGET = "dataset.target=ill"


def cohort(rows=600, seed=0, strength=1.5):
    """About a fifth are ill, by their age and a marker. With no `strength` the target is noise."""
    random = np.random.default_rng(seed)
    age, marker = random.integers(20, 90, rows), random.normal(size=rows)
    risk = expit(strength * (marker + (age - 55) / 20) - 1.4 * (1 + strength / 3))
    ill = np.where(random.random(rows) < risk, "yes", "no")
    return pd.DataFrame({"age": age, "marker": marker, "ill": ill})


def part(result, name):
    return result.predictions.query("part == @name")
