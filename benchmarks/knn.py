"""`runner.run` against the fastest hand-written loop: python -m benchmarks.knn [SECTION ...]

K = 1..50, standard scaling, no test split, no tracking, all cores. Each loop is timed on some
of its folds and scaled up; the runner is timed whole, on warm calls. The sections large,
gridsearch and processes run only when they are named.
"""

import sys
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit

import runner
from benchmarks import loops
from benchmarks.timing import PUBLIC_DATA, process, seconds, table

PLANS = {
    "10-fold": ("cv=kfold",),
    "10 x 10-fold": ("cv=kfold", "cv.repeats=10"),
    "leave-one-out": ("cv=loo",),
    "nested 5 x 10": ("cv=kfold", "nested=5"),
    "5 forward splits": ("cv=time_series", "cv.n_splits=5"),
    "hold-out": ("cv=holdout",),
}


def gaussian(rows, columns, classes=4, dtype=np.float64):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    X = random.standard_normal((rows, columns), dtype)
    X += (0.5 * random.standard_normal((classes, columns), dtype))[y]
    return X, y


def letter():
    frame = pd.read_csv(PUBLIC_DATA / "letter.data", header=None)
    return frame.iloc[:, 1:].to_numpy(float), frame[0].factorize()[0]


def usps():
    with np.load(PUBLIC_DATA / "usps.npz") as file:
        rows = file[file.files[0]]
    return np.ascontiguousarray(rows[:, 1:-1]), rows[:, 0].astype(int)


def adult():
    frame = pd.read_csv(PUBLIC_DATA / "adult.data", header=None, sep=", ", engine="python")
    return frame.iloc[:, :-1].replace("?", None), frame[14].factorize()[0]


def altered(change, rows=20_000, columns=32):
    X, y = gaussian(rows, columns)
    return change(X, np.random.default_rng(1)), y


def repeated_rows():
    X, y = gaussian(20_000, 16)
    return X[np.random.default_rng(1).integers(200, size=len(X))], y


def shops():
    X, y = gaussian(20_000, 16)
    shop = np.random.default_rng(1).zipf(1.3, len(y)) % 1000
    return pd.DataFrame(X).add_prefix("x").assign(shop=[f"shop {n}" for n in shop]), y


def texts(rows=15_000, length=20):
    """Words follow Zipf's law, and half of them depend on the class."""
    random, chances = np.random.default_rng(0), 1 / np.arange(5, 20_005)
    y = random.integers(4, size=rows)
    words = random.choice(len(chances), (rows, length), p=chances / chances.sum())
    words[:, : length // 2] += y[:, None]
    return pd.DataFrame({"text": [" ".join(f"w{n}" for n in row) for row in words]}), y


def regression():
    X, _ = gaussian(20_000, 32)
    return X, X[:, 0] * X[:, 1] + X[:, 2]


@dataclass(frozen=True)
class Case:
    name: str
    make: object
    k: int = 50
    metric: str = "euclidean"
    scoring: str = "accuracy"
    more: tuple[str, ...] = ()

    def run(self, data, plan):
        return runner.run(
            *PLANS[plan],
            f"k_grid=1..{self.k}",
            f"model.estimator.metric={self.metric}",
            f"scoring={self.scoring}",
            f"dataset.task={'regression' if self.scoring == 'rmse' else 'classification'}",
            *("split.test=0", "dataset.duplicates=keep", "tracking=none", "output_dir=null"),
            *self.more,
            data=data,
        )


MAIN = [
    Case("letter, 20,000 x 16", letter),
    Case("usps, 9,298 x 256", usps),
    Case("50,000 x 64", partial(gaussian, 50_000, 64)),
    Case("300,000 x 5", partial(gaussian, 300_000, 5)),
]
_PLAIN = partial(gaussian, 20_000, 32)
SHAPES = [
    Case("digits, 1,797 x 64", partial(load_digits, return_X_y=True)),
    Case("5,000 x 10", partial(gaussian, 5_000, 10)),
    Case("50,000 x 2", partial(gaussian, 50_000, 2)),
    Case("100,000 x 9", partial(gaussian, 100_000, 9)),
    Case("10,000 x 1,024", partial(gaussian, 10_000, 1024, dtype=np.float32)),
    Case("20,000 x 32", _PLAIN),
    Case("heavy tails (Student's t, 2)", partial(altered, lambda X, r: r.standard_t(2, X.shape))),
    Case("log-normal", partial(altered, lambda X, r: np.exp(X))),
    Case("200 rows, 100 times each", repeated_rows),
    Case("32 binary columns", partial(altered, lambda X, r: 1.0 * (X > 0))),
    Case("8 binary columns", partial(altered, lambda X, r: 1.0 * (X > 0), columns=8)),
    Case("60,000 x 6, rounded", partial(altered, lambda X, r: X.round(), 60_000, 6)),
    Case("adult, 32,561 x 14, mixed", adult),
    Case("1,000 classes", partial(gaussian, 20_000, 32, 1000)),
    Case("K up to 1,000", _PLAIN, k=1000),
    Case("Manhattan", _PLAIN, metric="manhattan"),
    Case("AUC", partial(gaussian, 20_000, 32, 2), scoring="roc_auc"),
    Case("log loss", _PLAIN, scoring="log_loss"),
    Case("regression", regression, scoring="rmse"),
]
_TEXT = {"metric": "cosine", "more": ("dataset.text=text",)}
SPECIAL = [
    Case(
        "5% missing", partial(altered, lambda X, r: np.where(r.random(X.shape) < 0.05, np.nan, X))
    ),
    Case("cosine", _PLAIN, metric="cosine"),
    Case("20,000 x 16 and 1,000 categories", shops),
    Case("15,000 texts of 20 words", texts, **_TEXT),
    Case("20,000 texts of 4 words", partial(texts, 20_000, 4), **_TEXT),
]


def warm_seconds(work):
    work()  # the first call may compile
    return seconds(work, budget=1.5)


def fastest_loop(case, X, y, plan):
    """The seconds and the name of the best loop. All but forward splits are scaled up from one."""
    rows, tables = len(y), loops.fold_maker(X)
    once = seconds(partial(loops.fold_maker, X), repeats=1)

    def fold(splitter, count=rows):
        return next(splitter.split(np.arange(count)))

    ten = KFold(10, shuffle=True, random_state=0)
    times_each = {
        "10-fold": [(10, fold(ten))],
        "10 x 10-fold": [(100, fold(ten))],
        "leave-one-out": [(rows, fold(LeaveOneOut()))],
        "nested 5 x 10": [(10, fold(ten)), (50, fold(ten, rows * 4 // 5))],
        "5 forward splits": [(1, split) for split in TimeSeriesSplit(5).split(y)],
    }[plan]

    def total(search):
        one = partial(loops.one_fold, search, tables, y)
        settings = (case.k, case.metric, case.scoring)
        return once + sum(
            times * seconds(partial(one, *split, *settings), budget=0.5)
            for times, split in times_each
        )

    return min((total(search), name) for name, search in contenders(X).items())


def contenders(X):
    """Without the searches that are far behind on such a table, and would only take time."""
    if isinstance(X, pd.DataFrame) and "text" in X:
        return loops.TEXT_SEARCHES
    few_columns = isinstance(X, np.ndarray) and X.shape[1] <= 10
    slow = {"k-d tree"} if not few_columns else set()
    slow |= {"scikit-learn"} if len(X) > 30_000 else set()
    slow |= {"FAISS"} if len(X) > 30_000 and few_columns else set()
    slow |= {"intelex"} if len(X) > 100_000 and few_columns else set()
    return {name: search for name, search in loops.SEARCHES.items() if name not in slow}


def compare(cases, plans):
    Case("", None).run(gaussian(20_000, 16), "10-fold")  # loads Numba
    for case in cases:
        try:
            data = case.make()
        except FileNotFoundError:
            continue
        for plan in plans:
            ours = warm_seconds(partial(case.run, data, plan))
            loop, name = fastest_loop(case, *data, plan)
            yield (
                case.name,
                plan,
                f"{ours:.2f} s",
                f"{loop:,.2f} s ({name})",
                f"{loop / ours:,.1f}x",
            )


def against_refit():
    """Distances for which the engine has no fast product, with few candidates to share work."""
    for rows, columns, p in [(2_000, 8, 3), (20_000, 4, 3), (4_000, 32, 3), (2_000, 16, 1.5)]:
        data, keys = gaussian(rows, columns), (f"model.estimator.p={p}",)
        for plan in ("hold-out", "10-fold"):
            ours, refit = (
                warm_seconds(partial(Case("", None, 1, "minkowski", more=more).run, data, plan))
                for more in (keys, (*keys, "engine=refit"))
            )
            name = f"{rows:,} x {columns}, p = {p}"
            yield name, plan, f"{ours:.2f} s", f"{refit:.2f} s", f"{refit / ours:.1f}x"


def against_grid_search():
    for case in MAIN[:2]:
        X, y = case.make()
        ours = warm_seconds(partial(case.run, (X, y), "10-fold"))
        splits = list(islice(KFold(10, shuffle=True, random_state=0).split(X), 2))
        loops.grid_search(X, y, splits, [1])  # starts its workers
        theirs = 5 * seconds(partial(loops.grid_search, X, y, splits, range(1, 51)), repeats=1)
        yield case.name, f"{ours:.2f} s", f"{theirs:.0f} s", f"{theirs / ours:.0f}x"


def whole_processes():
    """A first call, with every import, and the memory that the process then peaks at."""
    for rows, columns, dtype, plan in [
        (2_000, 16, "float64", "10-fold"),
        (20_000, 16, "float64", "10-fold"),
        (1_000_000, 5, "float64", "leave-one-out"),
        (100_000, 384, "float32", "10-fold"),
    ]:
        code = (
            "from benchmarks.knn import Case, gaussian;"
            f"Case('', None).run(gaussian({rows}, {columns}, dtype='{dtype}'), '{plan}')"
        )
        wall, memory = process("-c", code)
        yield f"{rows:,} x {columns} {dtype}", plan, f"{wall:.1f} s", f"{memory:,.0f} MB"


_COMPARED = ("Data", "Plan", "cv-runner", "Fastest loop", "Ratio")
_SHARING = ["10 x 10-fold", "leave-one-out", "nested 5 x 10"]
SECTIONS = {
    "main": (_COMPARED, partial(compare, MAIN, ["10-fold", "5 forward splits"])),
    "sharing": (_COMPARED, partial(compare, MAIN[:2], _SHARING)),
    "shapes": (_COMPARED, partial(compare, SHAPES, ["10-fold"])),
    "special": (_COMPARED, partial(compare, SPECIAL, ["10-fold", "leave-one-out"])),
    "refit": (("Data", "Plan", "cv-runner", "engine=refit", "Ratio"), against_refit),
}
ON_REQUEST = {
    "large": (_COMPARED, partial(compare, MAIN[2:], _SHARING)),
    "gridsearch": (("Data", "cv-runner", "GridSearchCV", "Ratio"), against_grid_search),
    "processes": (("Data", "Plan", "New process", "Peak memory"), whole_processes),
}


def main(sections=()):
    for name in sections or SECTIONS:
        header, rows = (SECTIONS | ON_REQUEST)[name]
        table(header, rows())


if __name__ == "__main__":
    main(sys.argv[1:])
