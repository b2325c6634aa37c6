"""Public tables, byte for byte as they are published."""

import pytest

from tests.data.support import load_file, notices
from tests.support import means, quick

TABLES = [  # file, target, rows, columns used, classes
    ("smarket.csv", "Direction", 1250, 8, 2),
    ("auto.csv", "mpg", 392, 7, 0),
    ("vowel.train", "y", 528, 10, 11),
    ("vowel.test", "y", 462, 10, 11),
    ("vowel.arff", "Class", 990, 13, 11),
    ("optdigits.tra", -1, 3823, 64, 10),
    ("optdigits.tes", -1, 1797, 64, 10),
    ("iris.data", -1, 150, 4, 3),
    ("advertising.csv", "Sales", 200, 3, 0),
    ("sms_spam.tsv", 0, 5574, 1, 2),
    ("winequality-red.csv", "quality", 1599, 11, 6),
    ("bank.csv", "y", 4521, 16, 2),
    ("adult.data", -1, 32561, 14, 2),
    ("titanic.csv", "Survived", 891, 7, 2),
    ("titanic.parquet", "Survived", 891, 7, 2),
    ("penguins.csv", "species", 344, 7, 3),
    ("breast_cancer_kaggle.csv", "diagnosis", 569, 30, 2),
    ("airquality.csv", "C6H6(GT)", 9357, 14, 0),
    ("airquality.xlsx", "C6H6(GT)", 9357, 14, 0),
    ("bike_hour.csv", "cnt", 17379, 15, 0),
    ("parkinsons_bom.csv", "status", 195, 22, 2),
    ("sleepstudy.csv", "Reaction", 180, 2, 0),
    ("credit-g.arff", "class", 1000, 20, 2),
    ("vote.arff", "Class", 435, 16, 2),
    ("weather.nominal.arff", "play", 14, 4, 2),
    ("letter.data", 0, 20000, 16, 26),
    ("spambase.data", -1, 4601, 57, 2),
    ("zip.test.gz", 0, 2007, 256, 10),
    ("usps.npz", 0, 9298, 257, 10),
]


@pytest.mark.parametrize(("name", "target", "rows", "columns", "classes"), TABLES)
def test_it_loads_given_its_target(public_data, name, target, rows, columns, classes):
    text = ["dataset.text=[1]"] if name == "sms_spam.tsv" else []
    dataset = load_file(public_data / name, *text, target=target)
    assert (*dataset.features.shape, len(dataset.class_names)) == (rows, columns, classes)


def test_air_quality_has_the_same_times_in_both_formats(public_data):
    settings = ("dataset.time=[Date,Time]", "dataset.na_values=[-200]")
    text, sheet = (
        load_file(public_data / f"airquality.{end}", *settings, target="C6H6(GT)")
        for end in ("csv", "xlsx")
    )
    assert len(text) == 9357 - 366
    assert (text.times == sheet.times).all()
    assert abs(text.y - sheet.y).max() < 0.051


@pytest.mark.parametrize(
    ("name", "target", "code", "words"),
    [
        ("smarket.csv", "Direction", "target_leak", "'Today'"),
        ("bike_hour.csv", "cnt", "target_leak", "'casual', 'registered'"),
        ("airquality.csv", "C6H6(GT)", "sentinel", "-200"),
        ("sleepstudy.csv", "Reaction", "likely_group", "'Subject'"),
        ("parkinsons_bom.csv", "status", "likely_group", "'name'"),
    ],
)
def test_known_pitfalls_are_noticed(public_data, name, target, code, words):
    assert words in notices(load_file(public_data / name, target=target))[code]


def test_spam_is_found_by_word_counts(public_data):
    source = (
        f"dataset.path={public_data / 'sms_spam.tsv'}",
        "dataset.target=0",
        "dataset.text=[1]",
    )
    assert max(means(quick(*source, "model=naive_bayes", "cv.n_splits=5"))) > 0.975


def test_vowels_are_harder_for_new_speakers(public_data):
    source = (f"dataset.path={public_data / 'vowel.arff'}", "dataset.target=Class", "k_grid=1")
    assert means(quick(*source))[0] > 0.97
    assert means(quick(*source, "dataset.group=Speaker Number"))[0] < 0.7
