"""Ridge, logistic regression and naive Bayes against the fastest loops on public libraries.

python -m benchmarks.linear [WORD ...] runs the cases whose model and table have every word.

Each loop gets arrays that are already one-hot coded, counts words once, fits the imputer and the
scaler in each fold with NumPy, and shares what it can along the grid. It is timed with the folds
side by side and in turn, with each solver, and its best time counts. cv-runner gets a data frame,
and its time is that of a whole `runner.run`.
"""

import sys
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import runner
from benchmarks.timing import PUBLIC_DATA, seconds, table

JOB = ["dataset.target=y", "split.test=0", "tracking=none", "output_dir=null"]
GRID = np.array([0.01, 0.1, 1.0, 10.0, 100.0])
SMOOTHINGS, COUNT_SMOOTHINGS = [1e-9, 1e-6, 1e-3], GRID[:4]
SAMPLED_ROWS = 40  # of leave-one-out, whose loop's time is scaled up


def made_up(rows, columns, classes=0, missing=0.0):
    """Columns that are correlated, as measurements tend to be."""
    random = np.random.default_rng(0)
    x, y = make_classification(
        rows, columns, n_informative=columns // 2, n_classes=classes or 2, random_state=0
    )
    x += random.normal(size=(rows, 3)) @ random.normal(size=(3, columns))
    y = y if classes else x @ random.normal(size=columns) + random.normal(size=rows) * 10
    x[random.random(x.shape) < missing] = np.nan
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def made_up_texts(rows, classes=2):
    random = np.random.default_rng(0)
    y, words = random.integers(classes, size=rows), random.zipf(1.3, (rows, 30)) % 30_000
    words += (random.random(words.shape) < 0.2) * (y[:, None] - words % classes) * (words > 20)
    return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words], "y": y})


def adult(target=14):
    frame = pd.read_csv(PUBLIC_DATA / "adult.data", header=None, skipinitialspace=True)
    return frame.rename(columns={target: "y"}).rename(columns=str)


def letter():
    frame = pd.read_csv(PUBLIC_DATA / "letter.data", header=None)
    return frame.rename(columns={0: "y"}).rename(columns=str)


def usps(classes=10):
    cells = np.load(PUBLIC_DATA / "usps.npz")["arr_0"]
    return pd.DataFrame(cells[:, 1:-1]).add_prefix("x").assign(y=cells[:, 0].astype(int) % classes)


def sms():
    return pd.read_csv(PUBLIC_DATA / "sms_spam.tsv", sep="\t", names=["y", "text"], quoting=3)


def standardised(x, numbers, train, held):
    fitted, other = x[train], x[held]
    own, others = fitted[:, :numbers], other[:, :numbers]
    means = own.mean(axis=0)
    if np.isnan(means).any():
        medians = np.nanmedian(own, axis=0)
        for part in (own, others):
            np.copyto(part, medians, where=np.isnan(part))
        means = own.mean(axis=0)
    own -= means
    scales = np.sqrt(np.einsum("ij,ij->j", own, own) / len(own))
    scales[scales == 0] = 1
    own /= scales
    others[:] = (others - means) / scales
    return fitted, other


def counted(x, weighs, train, held):
    fitted = x[train]
    seen = np.flatnonzero(fitted.getnnz(axis=0))
    fitted, other = fitted[:, seen], x[held][:, seen]
    if not weighs:
        return fitted, other
    tfidf = TfidfTransformer()
    return tfidf.fit_transform(fitted), tfidf.transform(other)


def ridge(x, y, held):
    means = x.mean(axis=0)
    values, vectors = np.linalg.eigh(x.T @ x - len(x) * np.outer(means, means))
    weights = vectors @ ((vectors.T @ ((y - y.mean()) @ x))[:, None] / (values[:, None] + GRID))
    return (held @ weights - means @ weights + y.mean()).T


def logistic(solver, x, y, held):
    model = LogisticRegression(solver=solver, max_iter=1000, warm_start=True)
    return [model.set_params(C=c).fit(x, y).predict(held) for c in GRID]


def intelex(x, y, held):
    from sklearnex.linear_model import LogisticRegression

    return [LogisticRegression(C=c, max_iter=1000).fit(x, y).predict(held) for c in GRID]


def gaussian(x, y, held):
    model = GaussianNB(var_smoothing=1.0).fit(x, y)
    variances = model.var_ - model.epsilon_
    for smoothing in SMOOTHINGS:
        model.var_ = np.maximum(variances, 0) + smoothing * model.epsilon_
        yield model.predict(held)


def multinomial(x, y, held):
    model = MultinomialNB().fit(x, y)
    for alpha in COUNT_SMOOTHINGS:
        counts = model.feature_count_ + alpha
        model.feature_log_prob_ = np.log(counts / counts.sum(axis=1, keepdims=True))
        yield model.predict(held)


def fold_scores(fit, prepared, y, train, held):
    with warnings.catch_warnings(action="ignore"):
        fitted, other = prepared(train, held)
        predicted = np.array(list(fit(fitted, y[train], other)))
    return ((predicted - y[held]) ** 2 if fit is ridge else predicted == y[held]).mean(axis=1)


def fits(model, frame):
    """The ways to fit one fold's grid."""
    if model != "logistic":
        return [ridge if model == "ridge" else multinomial if "text" in frame else gaussian]
    small = "text" not in frame and frame.shape[1] * frame.y.nunique() < 1000
    found = [partial(logistic, solver) for solver in ["lbfgs", "newton-cholesky"][: 1 + small]]
    # On usps's ten classes, intelex took ten times as long as warm-started scikit-learn.
    suits_intelex = "text" not in frame and frame.y.nunique() == 2
    return found + [intelex] * (suits_intelex and find_spec("sklearnex") is not None)


def loop_seconds(model, frame, leave_one_out):
    y = frame.y.to_numpy(float) if model == "ridge" else pd.factorize(frame.y)[0]
    x, rows, once = frame.drop(columns="y"), np.arange(len(frame)), 0.0
    dtype = np.float32 if model == "logistic" else np.float64
    if "text" in frame:
        count = partial(CountVectorizer(dtype=dtype).fit_transform, x.text)
        once, prepared = seconds(count, 1), partial(counted, count(), model == "logistic")
    else:
        matrix = np.ascontiguousarray(pd.get_dummies(x).to_numpy(dtype))
        prepared = partial(standardised, matrix, x.select_dtypes("number").shape[1])
    if leave_one_out:
        splits = [(np.delete(rows, row), [row]) for row in range(SAMPLED_ROWS)]
    else:
        splits = list(KFold(10, shuffle=True, random_state=0).split(rows))

    def loop(fit, n_jobs):
        Parallel(n_jobs)(delayed(fold_scores)(fit, prepared, y, *split) for split in splits)

    # Logistic fits gain little from BLAS's threads, so they are timed only side by side.
    layouts = [-1] if model == "logistic" else [1, -1]
    ways = [(fit, n_jobs) for fit in fits(model, frame) for n_jobs in layouts]
    best = min(seconds(partial(loop, *way), 2, 1.0) for way in ways)
    return once + best * (len(rows) / SAMPLED_ROWS if leave_one_out else 1)


def run(model, frame, leave_one_out, *arguments):
    cv = ["cv=loo"] if leave_one_out else ["cv=kfold", "cv.n_splits=10"]
    task = "regression" if model == "ridge" else "classification"
    settings = [f"model={model}", f"dataset.task={task}"] + ["dataset.text=text"] * (
        "text" in frame
    )
    return runner.run(*JOB, *cv, *settings, *arguments, data=frame)


CASES = [  # the model, the table, and whether it is leave-one-out
    ("ridge", "200,000 x 100", partial(made_up, 200_000, 100), False),
    ("ridge", "30,000 x 500", partial(made_up, 30_000, 500), False),
    ("ridge", "1,000,000 x 10", partial(made_up, 1_000_000, 10), False),
    ("ridge", "3,000 x 1,500", partial(made_up, 3_000, 1_500), False),
    ("ridge", "100,000 x 30, 5% missing", partial(made_up, 100_000, 30, 0, 0.05), False),
    ("ridge", "adult, age", partial(adult, 0), False),
    ("logistic", "100,000 x 100", partial(made_up, 100_000, 100, 2), False),
    ("logistic", "100,000 x 30, 5% missing", partial(made_up, 100_000, 30, 2, 0.05), False),
    ("logistic", "adult", adult, False),
    ("logistic", "usps, odd against even", partial(usps, 2), False),
    ("logistic", "usps, 10 classes", usps, False),
    ("logistic", "letter, 26 classes", letter, False),
    ("logistic", "SMS text", sms, False),
    ("logistic", "10,000 texts, 4 classes", partial(made_up_texts, 10_000, 4), False),
    ("naive_bayes", "100,000 x 100", partial(made_up, 100_000, 100, 3), False),
    ("naive_bayes", "adult", adult, False),
    ("naive_bayes", "50,000 texts", partial(made_up_texts, 50_000, 4), False),
    ("ridge", "10,000 x 20", partial(made_up, 10_000, 20), True),
    ("ridge", "adult, age", partial(adult, 0), True),
    ("naive_bayes", "10,000 x 20", partial(made_up, 10_000, 20, 2), True),
    ("naive_bayes", "10,000 texts", partial(made_up_texts, 10_000), True),
]


def compare(model, name, make, leave_one_out):
    frame, splits = make(), "leave-one-out" if leave_one_out else "10-fold"
    theirs = loop_seconds(model, frame, leave_one_out)
    ours = seconds(partial(run, model, frame, leave_one_out), 3, 2.0)
    times = f"{theirs:.2f} s{' (scaled up)' * leave_one_out}", f"{ours:.2f} s"
    return model, name, splits, *times, f"{theirs / ours:.1f}x"


def lines(words):
    for case in CASES:
        if all(word in " ".join(case[:2]) for word in words):
            try:
                yield compare(*case)
            except FileNotFoundError:
                print(f"Skipped {case[1]}: it is not in {PUBLIC_DATA}.", file=sys.stderr)


if __name__ == "__main__":
    for warming in ("logistic", "naive_bayes"):  # imports, and the loop's worker processes
        compare(warming, "", partial(made_up, 300, 8, 2), False)
    header = ["Model", "Table", "Splits", "Fastest loop", "cv-runner", "Speed-up"]
    table(header, lines(sys.argv[1:]))
