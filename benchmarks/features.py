"""Every feature at two sizes, beside a pandas and GridSearchCV script that does the same job.

    python -m benchmarks.features [WORD ...]    # only the features whose names hold a word

A job reads a file, holds a fifth out, tries five values of K or the model's own grid on five
folds, refits and scores the test set. Scripts with over ten splits are timed on ten and scaled up.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from itertools import count, islice
from pathlib import Path
from urllib.request import urlopen

import joblib
import mlflow
import numpy as np
import pandas as pd
from scipy.stats import ttest_rel
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import runner
from benchmarks.timing import process, seconds, table
from runner.cli import execute
from runner.config.compose import load_config
from runner.prepare.job import prepare

SIZES = (2_000, 20_000)
NUMBERS = [f"x{column}" for column in range(12)]
DRAWN = "loguniform(0.001,100)"
FOLDS = selection.StratifiedKFold(5, shuffle=True, random_state=0)
FILES = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True, date_format="iso"),
        partial(pd.read_json, lines=True),
    ),
    "dta": (partial(pd.DataFrame.to_stata, write_index=False), pd.read_stata),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}
_folders = (f"job{number}" for number in count())


def make_table(rows):
    random = np.random.default_rng(7)
    frame = pd.DataFrame(random.gamma(3, size=(rows, 12)).round(4), columns=NUMBERS)
    amount = frame["x0"] - frame["x1"] * frame["x2"] / 3 + random.normal(size=rows)
    words = random.zipf(1.3, (rows, 12)) % 5000 + (amount > 0).to_numpy()[:, None]
    return frame.assign(
        region=random.choice(list("abcdef"), rows),
        subject=random.integers(rows // 8, size=rows),
        moment=pd.date_range("2020-01-01", periods=rows, freq="h"),
        note=[" ".join(f"w{word}" for word in row) for row in words],
        amount=amount.round(3),
        label=(amount > 0).astype(int),
    )


@dataclass(frozen=True)
class Feature:
    """The runner's `keys`, and what a script needs to do the same."""

    name: str
    keys: str = ""
    cv: object = FOLDS
    scoring: str = "accuracy"
    file: str = "csv"
    target: str = "label"
    columns: list = field(default_factory=lambda: [*NUMBERS, "region"])
    uri: str | None = None
    outer: int = 0

    def arguments(self):
        keys = dict(key.split("=", 1) for key in self.keys.split())
        fixed = {"dataset.path": f"table.{self.file}", "dataset.target": self.target}
        fixed |= {"dataset.features": f"[{','.join(self.columns)}]", "output_dir": next(_folders)}
        fixed |= {"tracking.uri": self.uri} if self.uri else {"tracking": "none"}
        fixed |= {} if "model" in keys else {"k_grid": "1..9:2"}
        fixed |= {} if keys.get("cv") in ("holdout", "loo", "lpo") else {"cv.n_splits": 5}
        return [f"{key}={value}" for key, value in (fixed | keys).items()]

    def script_seconds(self):
        grid = prepare(load_config(self.arguments())).grid
        points = [
            {"model": [learner.bare(0)]} | {f"model__{key}": [to] for key, to in one.items()}
            for learner in grid.learners
            for one in learner.grid
        ]
        steps = [("columns", self._columns()), ("model", grid.learners[0].estimator)]
        start = time.perf_counter()
        frame = FILES[self.file][1](f"table.{self.file}")
        train, test = selection.train_test_split(frame, test_size=0.2, shuffle=False)
        groups = train["subject"] if "group" in self.keys else None
        splits = list(islice(self.cv.split(train, train[self.target], groups), 10))
        search = selection.GridSearchCV(
            Pipeline(steps), points, scoring=self.scoring, cv=splits, n_jobs=-1
        )
        searching = time.perf_counter()
        search.fit(train, train[self.target])
        searching = time.perf_counter() - searching - search.refit_time_
        search.score(test, test[self.target])
        joblib.dump(search.best_estimator_, "model.joblib")
        if self.uri:
            _log_by_hand(self.uri, search.cv_results_)
        total = min(self.cv.get_n_splits(train), 10_000 if "lpo" in self.keys else len(train))
        untimed = total * (1 + 0.8 * self.outer) / len(splits) - 1
        return time.perf_counter() - start + searching * untimed

    def _columns(self):
        if self.columns == ["note"]:
            return make_column_transformer((TfidfVectorizer(), "note"))
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        return make_column_transformer((StandardScaler(), NUMBERS), (encoder, ["region"]))


def _log_by_hand(uri, results):
    mlflow.set_tracking_uri(uri)
    with redirect_stdout(StringIO()), mlflow.start_run():
        for step in range(len(results["params"])):
            scores = {key: row[step] for key, row in results.items() if key.startswith("split")}
            mlflow.log_metrics(scores, step=step)


def features(server):
    yield Feature("CSV, 5-fold, kNN")
    yield from (Feature(name, file=name) for name in list(FILES)[1:])
    yield Feature("holdout", "cv=holdout", selection.ShuffleSplit(1, test_size=0.25))
    yield Feature("shuffle", "cv=shuffle", selection.ShuffleSplit(5, test_size=0.25))
    yield Feature("10 repeats", "cv=kfold cv.repeats=10", selection.RepeatedKFold())
    yield Feature("leave-one-out", "cv=loo", selection.LeaveOneOut())
    yield Feature("leave-2-out, sampled", "cv=lpo", selection.LeavePOut(2))
    yield Feature("nested", "nested=5", outer=5)
    yield Feature("groups", "dataset.group=subject", selection.StratifiedGroupKFold(5))
    yield Feature("time", "dataset.time=moment", selection.TimeSeriesSplit(5))
    for ours, theirs in {
        "f1": "f1",
        "mcc": "matthews_corrcoef",
        "log_loss": "neg_log_loss",
    }.items():
        yield Feature(ours, f"scoring={ours}", scoring=theirs)
    for name in ("roc_auc", "average_precision", "jaccard"):
        yield Feature(name, f"scoring={name}", scoring=name)
    yield Feature("regression", "scoring=r2", selection.KFold(5), "r2", target="amount")
    yield Feature("text, kNN", "dataset.text=note", columns=["note"])
    yield Feature("text, naive_bayes", "dataset.text=note model=naive_bayes", columns=["note"])
    for name in ("naive_bayes", "linear", "tree", "gradient_boosting"):
        yield Feature(name, f"model={name}")
    yield Feature("ridge", "model=ridge scoring=r2", selection.KFold(5), "r2", target="amount")
    for name in ("lightgbm", "xgboost"):
        yield Feature(f"{name}, to 100 rounds", f"model={name} model.grid.n_estimators=[25,50,100]")
    yield Feature("four models", "model=[knn,linear,naive_bayes,tree] k_grid=1..9:2")
    yield Feature("30 random candidates", f"model=linear model.grid.C={DRAWN} search.n=30")
    yield Feature("random_forest, 20 trees", "model=random_forest model.estimator.n_estimators=20")
    yield Feature("svm, C = 0.1, 1", "model=svm model.grid.C=[0.1,1]")
    yield Feature("tracking to SQLite", uri=f"sqlite:///{Path.cwd() / 'runs.db'}")
    yield Feature("tracking to a server", uri=server)


def time_job(feature):
    wall, memory = process("-m", "runner", *feature.arguments())
    call = seconds(lambda: runner.run(*feature.arguments()), repeats=2, budget=2)
    return wall, memory, call, feature.script_seconds()


def time_command(arguments, by_hand):
    wall, memory = process("-m", "runner", *arguments)
    with redirect_stdout(StringIO()):
        return wall, memory, seconds(partial(execute, arguments)), seconds(by_hand)


def commands():
    jobs = [runner.run(*Feature("", keys).arguments()) for keys in ("", "model=linear")]
    folders = [str(job.directory) for job in jobs]

    def predict():
        model = joblib.load(f"{folders[0]}/model.joblib")
        pd.Series(model.predict(pd.read_csv("table.csv"))).to_csv("by_hand.csv")

    def compare():
        ttest_rel(*(pd.read_parquet(f"{folder}/folds.parquet")["value"][:5] for folder in folders))

    yield "plan", ["plan", *Feature("").arguments()], lambda: pd.read_csv("table.csv").describe()
    yield "compare", ["compare", *folders], compare
    yield "predict", ["predict", folders[0], "table.csv", "--out", "predicted.csv"], predict


@contextmanager
def tracking_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(line, env=environment, start_new_session=True, **quiet) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def measure(rows, server, wanted):
    frame = make_table(rows)
    for name, (write, _) in FILES.items():
        write(frame, f"table.{name}")
    time_job(Feature(""))  # imports, worker processes and compiled code, for both sides
    timed = {one.name: time_job(one) for one in features(server) if wanted(one.name)}
    return timed | {name: time_command(*rest) for name, *rest in commands() if wanted(name)}


def main(words=()):
    def wanted(name):
        return not words or any(word in name for word in words)

    with tempfile.TemporaryDirectory() as folder, chdir(folder), tracking_server() as server:
        small, large = (measure(rows, server, wanted) for rows in SIZES)

    def cells(name):
        columns = [(*size[name], size[name][3] / size[name][2]) for size in (small, large)]
        styles = ("{:.1f}", "{:,.0f}", "{:.2f}", "{:,.2f}", "{:,.1f}")
        return name, *(
            " / ".join(map(s.format, both)) for s, *both in zip(styles, *columns, strict=True)
        )

    header = ["Command (s)", "Peak (MB)", "Warm call (s)", "Script, warm (s)", "Speed-up"]
    table([f"Feature, at {SIZES[0]:,} / {SIZES[1]:,} rows", *header], map(cells, small))


if __name__ == "__main__":
    main(sys.argv[1:])
