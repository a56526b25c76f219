import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import stattree as st


@parametrize_with_checks(
    [st.RpartClassifier(), st.RpartRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "rpart's size limits count rows"
    },
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "driver age": rng.integers(18, 80, 400).astype(float),
            "region": rng.choice(["North", "South", "East"], 400),
            "y": pd.Categorical(rng.choice(list("abc"), 400), ordered=True),
        },
        index=rng.permutation(400),
    )
    risk = 0.1 + 0.5 * (X["driver age"] < 35) + 0.3 * (X.region == "East")
    return X.mask(rng.random(X.shape) < 0.1), pd.Series(rng.random(400) < risk, X.index)


def test_the_classifier_fits_the_tree_of_rpart(policies):
    X, y = policies
    weights, loss = np.resize([1.0, 2.5], len(X)), [[0, 1], [3, 0]]
    model = st.RpartClassifier(loss=loss, minbucket=5).fit(X, y, weights)
    options = {"method": "class", "weights": weights, "parms": {"loss": loss}, "minbucket": 5}
    tree = st.rpart("lapse ~ .", X.assign(lapse=y), **options)
    pd.testing.assert_frame_equal(model.tree_.frame, tree.frame)
    assert model.predict(X).tolist() == tree.predict(X, "class").tolist()
    assert (model.predict_proba(X) == tree.predict(X, "prob").to_numpy()).all()
    assert (model.apply(X) == tree.apply(X)).all()
    assert list(X.columns) == ["driver age", "region", "y"]
    assert st.from_sklearn(model) is model.tree_


def test_the_regressor_takes_an_exposure(policies):
    X, y = policies
    years = np.linspace(0.2, 1, len(X))
    model = st.RpartRegressor(method="poisson").fit(X, y, exposure=years)
    tree = st.rpart("cbind(years, claims) ~ .", X.assign(years=years, claims=y))
    assert (model.predict(X) == tree.predict(X)).all()


def test_a_pipeline_is_searched_and_pickled(policies):
    X, y = policies
    pipeline = make_pipeline(FunctionTransformer(), st.RpartClassifier())
    search = GridSearchCV(pipeline, {"rpartclassifier__cp": [0.9, 0.01]}, cv=3, error_score="raise")
    best = search.fit(X, y).best_estimator_
    assert best[-1].cp == 0.01
    assert best[-1].feature_importances_.argmax() == 0
    assert (pickle.loads(pickle.dumps(best)).predict(X) == best.predict(X)).all()
    assert st.from_sklearn(search) is best[-1].tree_


def test_a_new_level_is_an_error_unless_it_is_to_be_a_gap(policies):
    X, y = policies
    model = st.RpartClassifier().fit(X, y)
    with pytest.raises(st.StattreeError, match=r"'region'.*'West'"):
        model.predict(X.assign(region="West"))
    model.set_params(unseen="gap")
    assert (model.apply(X.assign(region="West")) == model.apply(X.assign(region=None))).all()
