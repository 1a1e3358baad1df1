import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from models.base.files import load_bundle, save_bundle
from models.classifiers.classifier import Classifier, fit_classifier, fit_reduction
from models.classifiers.scorers import fit_bayes, fit_knn, fit_svm
from models.settings import MethodSettings


def blobs(count, kinds, seed, apart=2.0):
    classes = np.arange(count) % kinds
    rows = np.random.default_rng(seed).normal(size=(count, 12)) + apart * np.eye(12)[classes]
    return rows.astype(np.float32), classes


@pytest.mark.parametrize("kinds", [2, 3, 6])
def test_svm_margins_are_libsvms(kinds):
    (rows, classes), (fresh, _) = blobs(240, kinds, 0), blobs(100, kinds, 1)
    svm = fit_svm(rows, classes)
    duels = (
        SVC(C=10, gamma=svm.gamma, decision_function_shape="ovo").fit(rows, classes).decision_function(fresh)
    )
    table = np.full((100, kinds, kinds), np.inf)
    first, second = np.triu_indices(kinds, 1)
    table[:, first, second] = duels if kinds > 2 else -duels[:, None]
    table[:, second, first] = -table[:, first, second]
    assert svm.scores(fresh) == pytest.approx(table.min(axis=2), abs=0.01)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("k", [1, 3, 9])
def test_knn_votes_as_scikit_learn_does(k, distance):
    (rows, classes), (fresh, _) = blobs(200, 2, 0), blobs(100, 2, 1)
    expected = KNeighborsClassifier(k, metric=distance).fit(rows, classes).predict(fresh)
    assert np.array_equal(fit_knn(rows, classes, k, distance).scores(fresh).argmax(axis=1), expected)


def test_bayes_chooses_as_scikit_learn_does():
    (rows, classes), (fresh, _) = blobs(300, 3, 0), blobs(100, 3, 1)
    expected = GaussianNB().fit(rows, classes).predict(fresh)
    assert np.array_equal(fit_bayes(rows, classes, 0).scores(fresh).argmax(axis=1), expected)


@pytest.mark.parametrize("method", ["pca", "nmf"])
def test_a_reduction_keeps_data_of_low_rank(method):
    random = np.random.default_rng(0)
    features = (random.random((200, 3)) @ random.random((3, 40)) ** 4).astype(np.float32)
    reduction = fit_reduction(features, method, 3)
    assert np.abs(reduction.apply(features) @ reduction.axes + reduction.offset - features).mean() < 0.02


@pytest.mark.parametrize("reduction", ["pca", "random", "nmf", "none"])
@pytest.mark.parametrize("backend", ["svm", "knn", "bayes"])
def test_every_method_learns_and_survives_its_file(backend, reduction, tmp_path):
    (rows, classes), (fresh, truth) = blobs(120, 3, 0, apart=6), blobs(90, 3, 1, apart=6)
    fitted = fit_classifier(rows, classes, np.arange(120), backend, MethodSettings(reduction=reduction))
    save_bundle(tmp_path / "file", fitted.classifier.bundle(), "classifier", 1)
    probabilities = Classifier.load(load_bundle(tmp_path / "file", "classifier", 1)).probabilities(fresh)
    assert np.array_equal(probabilities, fitted.classifier.probabilities(fresh))
    assert (probabilities.argmax(axis=1) == truth).mean() > 0.9


@pytest.mark.parametrize("backend", ["svm", "knn", "bayes"])
def test_confidence_matches_the_share_that_is_right(backend):
    (rows, classes), (fresh, truth) = blobs(600, 3, 0), blobs(3000, 3, 1)
    probabilities = fit_classifier(rows, classes, np.arange(600), backend).classifier.probabilities(fresh)
    right = probabilities.argmax(axis=1) == truth
    assert probabilities.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.04)


def test_views_of_one_part_are_held_out_together():
    rows, classes = blobs(80, 2, 0, apart=0)
    fitted = fit_classifier(rows.repeat(4, axis=0), classes.repeat(4), np.arange(80).repeat(4))
    assert (fitted.held_out.argmax(axis=1) == classes.repeat(4)).mean() < 0.7
