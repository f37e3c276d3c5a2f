"""Fisher's functions, feature selection, and the rules that every method keeps."""

from dataclasses import replace

import numpy as np
import pytest

from paraph import InputError
from paraph.lab.classic import selection, wavelets
from paraph.lab.classic.catalogue import METHODS
from paraph.lab.classic.fisher import check_sample_sizes, discriminate
from paraph.lab.corpus import Kind
from paraph.lab.fitting import FOLDS
from paraph.lab.metrics import Curve, score
from paraph.lab.online import OnlineCorpus
from paraph.lab.protocols import MIXED, Plan, run_fixed

PLAN = Plan(references=3, draws=1)


@pytest.fixture(scope="module")
def writers(corpus):
    return OnlineCorpus.read(corpus).writers


@pytest.mark.parametrize("quadratic", [False, True])
def test_fishers_functions_are_equations_11_to_14(quadratic):
    random = np.random.default_rng(0)
    classes = random.normal(0, [1, 2, 3], (2000, 3)), random.normal(2, [3, 1, 2], (2000, 3))
    covariances = [np.cov(each.T) for each in classes]
    if not quadratic:
        covariances = [sum(covariances) / 2] * 2

    def function(x, i):
        gap = x - classes[i].mean(axis=0)
        return (
            -(gap @ np.linalg.inv(covariances[i]) @ gap + np.linalg.slogdet(covariances[i])[1]) / 2
        )

    found = discriminate(np.concatenate(classes), np.arange(4000) >= 2000, quadratic=quadratic)
    for x in random.normal(1, 3, (5, 3)):
        assert found.odds(x) == pytest.approx(function(x, 1) - function(x, 0), abs=0.02)


def test_principal_components_absorb_a_repeated_measure():
    forged = np.arange(100) >= 50
    values = np.random.default_rng(1).normal(forged, 1)[:, None]
    once, twice = (
        discriminate(each, forged, quadratic=True).odds(each)
        for each in (values, np.hstack((values, 2 * values)))
    )
    assert twice == pytest.approx(once)


@pytest.mark.parametrize(("genuine", "forged", "dimensions"), [(3, 30, 3), (30, 0, 1), (2, 2, 1)])
def test_too_few_examples_are_refused(genuine, forged, dimensions):
    with pytest.raises(InputError, match=f"{genuine} genuine and {forged} forged"):
        check_sample_sizes(np.arange(genuine + forged) >= genuine, dimensions)
    check_sample_sizes(np.arange(2 * dimensions + 3) > dimensions, dimensions)


def test_selection_worked_out():
    # Columns: noise, a telling feature, nearly its double, one that a pad lacks, and a constant.
    first = np.array([[0, 0, 0, np.nan, 1], [4, 2, 5, np.nan, 1]])
    second = np.array([[5, 10, 20, np.nan, 1], [1, 12, 25, np.nan, 1]])
    columns = selection.available([first, second])
    assert columns.tolist() == [0, 1, 2]
    ratios = selection.fisher_ratios([first[:, columns], second[:, columns]])
    assert ratios == pytest.approx([0.25 / 4, 25 / 1, 100 / 6.25])
    assert selection.uncorrelated([first, second], columns).tolist() == [0, 1]
    assert selection.most_individual([first, second], columns).tolist() == [1, 0]


def test_the_wavelet_code_crosses_zero_as_often_as_the_pen_swings():
    s = np.linspace(0, 2 * np.pi, 300)
    slow, quick = (
        wavelets.signature_code({"x": np.sin(k * s) + s, "y": 9 * np.sin(k * s)}) for k in (5, 8)
    )
    assert np.median((slow != np.roll(slow, 1, axis=1)).sum(axis=1)) == 10
    assert wavelets.code_distance(slow, np.roll(slow, 4, axis=1)) == 0
    assert wavelets.code_distance(slow, quick) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_finds_other_hands_less_alike(writers, name):
    evaluation = METHODS[name].evaluation(writers, PLAN)
    trials = run_fixed(evaluation.method, evaluation.draws[MIXED][:3])
    trials = [trial for trial in trials if trial.kind is not Kind.SKILLED]
    columns = list(evaluation.method.column_sets[0])
    doubts = np.array([trial.evidence.distances[columns].mean() for trial in trials])
    genuine = np.array([trial.kind is Kind.GENUINE for trial in trials])
    assert Curve(doubts[genuine], doubts[~genuine]).eer() < 20


@pytest.mark.parametrize("name", ["evp+mev+r2-quadratic", "svm-cluster"])
def test_no_method_learns_from_the_forgeries_of_the_writer_it_tests(writers, name):
    def judged(writers):
        evaluation = METHODS[name].evaluation(writers, PLAN)
        scores = score(evaluation.trials[MIXED], evaluation.fit_out_of_fold())
        genuine = scores.kinds == Kind.GENUINE
        both = np.column_stack((scores.distances, scores.accept_below["standard"]))
        return [both[genuine & (scores.writers == writer)].tolist() for writer in (0, 1)]

    before = judged(writers)
    after = judged([replace(writers[0], skilled=writers[0].later), *writers[1:]])
    assert before[0] == after[0] and before[1] != after[1]


def test_random_forgers_are_strangers_to_a_method_that_learns(writers):
    planned = METHODS["svm-all"].evaluation(writers, PLAN).draws[MIXED]
    strangers = [[test.source for test in d.tests if test.kind is Kind.RANDOM] for d in planned]
    assert strangers == [[(writer + FOLDS) % 10] for writer in range(10)]
