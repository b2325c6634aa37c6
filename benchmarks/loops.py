"""What a practised user would write instead: scale, search once per fold, count votes."""

from functools import partial
from importlib.util import find_spec

import faiss
import numpy as np
from scipy.sparse import issparse
from scipy.spatial import cKDTree
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot


def with_faiss(train, held_out, k, metric):
    kind = faiss.METRIC_L1 if metric == "manhattan" else faiss.METRIC_L2
    index = faiss.IndexFlat(train.shape[1], kind)
    index.add(train.astype(np.float32, copy=False))
    return index.search(held_out.astype(np.float32, copy=False), k)[1]


def with_tree(train, held_out, k, metric):
    tree = cKDTree(train, balanced_tree=False)
    return tree.query(held_out, k, p=1 if metric == "manhattan" else 2, workers=-1)[1]


def with_sklearn(train, held_out, k, metric):
    search = NearestNeighbors(algorithm="brute", p=1 if metric == "manhattan" else 2)
    return search.fit(train).kneighbors(held_out, k, return_distance=False)


def with_intelex(train, held_out, k, metric):
    from sklearnex.neighbors import NearestNeighbors

    search = NearestNeighbors(algorithm="brute", p=1 if metric == "manhattan" else 2)
    search.fit(train.astype(np.float32, copy=False))
    return search.kneighbors(held_out.astype(np.float32, copy=False), k, return_distance=False)


def with_sparse_products(train, held_out, k, metric):
    """For tf-idf rows, whose length is 1."""
    by_word, found = train.T.tocsr(), []
    for batch in gen_batches(held_out.shape[0], 256):
        distances = safe_sparse_dot(-held_out[batch], by_word, dense_output=True)
        nearest = np.argpartition(distances, k)[:, :k]
        order = np.argsort(np.take_along_axis(distances, nearest, 1))
        found.append(np.take_along_axis(nearest, order, 1))
    return np.vstack(found)


TEXT_SEARCHES = {"sparse products": with_sparse_products}
SEARCHES = {"FAISS": with_faiss, "k-d tree": with_tree, "scikit-learn": with_sklearn}
if find_spec("sklearnex"):  # it exists for x86 only
    SEARCHES["intelex"] = with_intelex


def one_fold(search, tables, y, train, held_out, k, metric, scoring):
    """The fold's score for every K up to `k`."""
    fitted, unseen = tables(train, held_out)
    if metric == "cosine" and not issparse(fitted):
        fitted, unseen = normalize(fitted), normalize(unseen)
    return _scores(y[train][search(fitted, unseen, k, metric)], y[held_out], scoring)


def _scaled(X, train, held_out):
    fitted, unseen = X[train], X[held_out]
    if np.isnan(fitted.sum()):
        medians = np.nanmedian(fitted, axis=0)
        fitted, unseen = (np.where(np.isnan(a), medians, a) for a in (fitted, unseen))
    mean, scale = fitted.mean(axis=0), fitted.std(axis=0)
    scale[scale == 0] = 1
    return (fitted - mean) / scale, (unseen - mean) / scale


def _mixed(numbers, codes, train, held_out):
    """Scaled numbers, and one-hot columns for at most 100 categories of a column."""
    parts = [_scaled(numbers, train, held_out)]
    for column in codes:
        commonest = np.argsort(-np.bincount(column[train], minlength=column.max() + 1))
        one_hot = np.eye(min(len(commonest), 100), dtype=np.float32)
        places = np.minimum(np.argsort(commonest), 99)
        parts.append([one_hot[places[column[rows]]] for rows in (train, held_out)])
    return [np.hstack(side, dtype=np.float32) for side in zip(*parts, strict=True)]


def _tfidf(counts, train, held_out):
    weigh = TfidfTransformer()
    return weigh.fit_transform(counts[train]), weigh.transform(counts[held_out])


def fold_maker(X):
    """What is done once for all folds. Returns a function from a split to its two tables."""
    if isinstance(X, np.ndarray):
        return partial(_scaled, X)
    if "text" in X:
        return partial(_tfidf, CountVectorizer(dtype=np.float32).fit_transform(X["text"]))
    codes = [
        X[name].factorize(use_na_sentinel=False)[0] for name in X.select_dtypes(exclude="number")
    ]
    return partial(_mixed, X.select_dtypes("number").to_numpy(float), codes)


def _scores(targets, truth, scoring):
    ks = np.arange(1, targets.shape[1] + 1)
    if scoring == "rmse":
        return np.sqrt(((targets.cumsum(axis=1) / ks - truth[:, None]) ** 2).mean(axis=0))
    if scoring == "log_loss":
        right = (targets == truth[:, None]).cumsum(axis=1) / ks
        return -np.log(np.maximum(right, 1e-16)).mean(axis=0)
    if scoring == "roc_auc":
        return [roc_auc_score(truth, votes) for votes in targets.cumsum(axis=1).T]
    rows = np.arange(len(truth))
    tally = np.zeros((len(truth), targets.max() + 1), np.int16)
    leader, accuracies = targets[:, 0], []
    for label in targets.T:
        tally[rows, label] += 1
        gain = tally[rows, label] - tally[rows, leader]
        leader = np.where((gain > 0) | ((gain == 0) & (label < leader)), label, leader)
        accuracies.append((leader == truth).mean())
    return accuracies


def grid_search(X, y, splits, ks):
    model = KNeighborsRegressor() if y.dtype.kind == "f" else KNeighborsClassifier()
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__n_neighbors": list(ks)}
    return GridSearchCV(pipeline, grid, cv=splits, n_jobs=-1, refit=False).fit(X, y)
