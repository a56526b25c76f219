import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import stattree as st
from stattree.data.formulas.expressions import select


def node_numbers(fitted):
    numbers = np.ones(fitted.node_count, object)
    for place, (left, right) in enumerate(
        zip(fitted.children_left, fitted.children_right, strict=True)
    ):
        if left >= 0:
            numbers[[left, right]] = 2 * numbers[place], 2 * numbers[place] + 1
    return numbers


def around(value):
    """The doubles at and next to a value, to its float32 neighbours and to their midpoints."""
    single = np.float32(value)
    singles = np.array([np.nextafter(single, -np.inf), single, np.nextafter(single, np.inf)], float)
    centres = np.array([value, *singles, *(singles[1:] + singles[:-1]) / 2])
    return np.concatenate([centres, np.nextafter(centres, -np.inf), np.nextafter(centres, np.inf)])


def at_each_cut(tree, data):
    """The data, and a row of each inner node with the value that it asks about moved to its cut."""
    leaves, parts = tree.apply(data), [data]
    for node in tree.nodes:
        if node.primary and np.isfinite(node.primary.cut):
            values = [*around(node.primary.cut), np.nan]
            inside = [
                int(n) >> max(int(n).bit_length() - 1 - node.depth, 0) == node.number
                for n in leaves
            ]
            rows = data.iloc[[np.argmax(inside)] * len(values)]
            parts.append(rows.assign(**{tree.predictors[node.primary.variable].name: values}))
    return pd.concat(parts, ignore_index=True)


def numbers_with_gaps(seed, size=200):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(size, 4)) * [1, 1e-3, 1e6, 3] + [0, 0, 20240103, 0]
    data = pd.DataFrame(values, columns=["a", "b", "c", "d"]).round({"a": 1, "c": 0, "d": 0})
    return data.mask(rng.random(data.shape) < [0, 0.2, 0, 0.2]), rng


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=5, criterion="entropy", class_weight="balanced"),
        DecisionTreeClassifier(max_leaf_nodes=12),
        DecisionTreeRegressor(min_samples_leaf=6),
        ExtraTreeRegressor(max_depth=4),
    ],
)
def test_rows_land_where_scikit_learn_puts_them(model, seed):
    data, rng = numbers_with_gaps(seed)
    y = rng.integers(0, 3, len(data)) * data.b.notna()
    model.set_params(random_state=seed).fit(data.to_numpy(), y)
    tree = st.from_sklearn(model, feature_names=data.columns)
    probes = at_each_cut(tree, data)
    assert (tree.apply(probes) == node_numbers(model.tree_)[model.apply(probes.to_numpy())]).all()
    kind = "class" if tree.method == "class" else "vector"
    assert (tree.predict(probes, kind) == model.predict(probes.to_numpy())).all()
    if tree.method == "class":
        np.testing.assert_allclose(tree.predict(probes), model.predict_proba(probes.to_numpy()))


def test_single_precision_and_the_side_of_the_cut():
    def goes_right(fitted_on, value):
        model = DecisionTreeRegressor().fit(np.reshape(fitted_on, (2, 1)), [0, 1])
        return st.from_sklearn(model).apply({"x0": [value]})[0] == 3

    assert goes_right([0.1, 0.2], 0.15)
    assert not goes_right([1, 3], 2)


def test_a_split_on_gaps_alone_reads_as_one():
    data = pd.DataFrame({"x": [1, 2, np.nan, np.nan]})
    tree = st.from_sklearn(DecisionTreeClassifier().fit(data, [0, 0, 1, 1]))
    assert tree.rules() == {1: "all rows", 2: "x is not missing", 3: "x is missing"}


@pytest.mark.parametrize(
    "forest",
    [
        ensemble.RandomForestClassifier(3, max_depth=3),
        ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=3), 3, max_features=3),
    ],
)
def test_one_tree_of_a_forest(forest):
    data, rng = numbers_with_gaps(0)
    forest.set_params(random_state=0).fit(data, rng.choice(["stay", "lapse"], len(data)))
    member, tree = forest.estimators_[2], st.from_sklearn(forest, index=2)
    seen = data.to_numpy()[:, getattr(forest, "estimators_features_", [..., ..., slice(None)])[2]]
    assert (tree.predict(data, "class") == forest.classes_[member.predict(seen).astype(int)]).all()
    with pytest.raises(st.StattreeError, match="has 3 trees"):
        st.from_sklearn(forest)


LENIENT = {"handle_unknown": "use_encoded_value", "unknown_value": -1}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    ("encoder", "scaler"),
    [
        (OneHotEncoder(), "passthrough"),
        (OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False), "drop"),
        (OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist"), SimpleImputer()),
        (OrdinalEncoder(), preprocessing.StandardScaler()),
        (OrdinalEncoder(**LENIENT, encoded_missing_value=9), preprocessing.MinMaxScaler()),
        (preprocessing.TargetEncoder(), preprocessing.RobustScaler()),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="if_binary")),
            make_pipeline(SimpleImputer(add_indicator=True), preprocessing.MaxAbsScaler()),
        ),
    ],
)
def test_a_pipeline_reads_in_the_original_columns(encoder, scaler, duck):
    data, rng = numbers_with_gaps(5, size=300)
    data["region"] = pd.Series(rng.choice(["N", "S", "E", "W", "it's"], 300)).mask(data.a > 1.2)
    data["code"], data["unused"] = rng.choice([1, 2, 100000], 300), "x"
    y = rng.normal(size=300) + 2 * (data.region == "S") + (data.code == 2) + data.d.isna()
    columns = make_column_transformer(
        (encoder, ["region", "code"]), (scaler, slice("b", "d")), ("passthrough", [0]),
        sparse_threshold=0,
    )  # fmt: skip
    model = DecisionTreeRegressor(max_depth=6, min_samples_leaf=5, random_state=0)
    pipeline = make_pipeline(columns, VarianceThreshold(), model).fit(data, y)
    tree = st.from_sklearn(pipeline)
    probes = at_each_cut(tree, data)
    if getattr(encoder, "handle_unknown", "error") != "error":
        probes = pd.concat([probes, data.assign(region="new", code=7)], ignore_index=True)
    expected = node_numbers(model.tree_)[model.apply(pipeline[:-1].transform(probes))]
    assert (tree.apply(probes) == expected).all()
    numbers = ["a"] if scaler == "drop" else ["a", "b", "c", "d"]
    assert [predictor.name for predictor in tree.predictors] == [*numbers, "region", "code"]
    rules = tree.rules(probes)
    for leaf in set(expected):
        assert (select(rules[leaf], probes) == (expected == leaf)).all()
    in_sql = duck.from_df(probes).select(tree.to_sql("duckdb")).fetchall()
    assert [number for (number,) in in_sql] == expected.tolist()


def test_the_settings_describe_the_search():
    data, rng = numbers_with_gaps(0)
    y = rng.random(200) < 0.2
    settings = {"min_samples_leaf": 0.1, "max_leaf_nodes": 4, "class_weight": "balanced"}
    tree = st.from_sklearn(DecisionTreeClassifier(criterion="log_loss", **settings).fit(data, y))
    assert (tree.control.minbucket, tree.control.minsplit, tree.control.maxdepth) == (20, 40, 3)
    assert tree.parms.split == "information"
    assert tree.parms.prior == pytest.approx((0.5, 0.5))
    assert (tree.classes, tree.labels, len(tree.predictors)) == (
        ("FALSE", "TRUE"),
        (False, True),
        4,
    )


def test_pruning_agrees_with_scikit_learns(tmp_path):
    data, rng = numbers_with_gaps(2)
    y = rng.normal(size=200)
    model = DecisionTreeRegressor(min_samples_leaf=5, random_state=0).fit(data, y)
    tree = st.load_tree(st.from_sklearn(model).save(tmp_path / "tree.json"))
    for cp in (0.005, 0.01, 0.02):
        pruned = model.set_params(ccp_alpha=cp * y.var()).fit(data, y)
        np.testing.assert_allclose(tree.prune(cp).predict(data), pruned.predict(data))
        assert tree.prune(cp).cptable["nsplit"].iloc[-1] == pruned.get_n_leaves() - 1


def test_what_cannot_be_read_is_refused_by_name():
    X, y = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]
    with_none = pd.DataFrame({"g": ["a", None, np.nan, "b"]}, dtype=object)
    for model, names, cause in [
        (DecisionTreeRegressor(), None, "not fitted"),
        (LinearRegression().fit(X, y), None, "not LinearRegression"),
        ("model.pkl", None, "not str"),
        (DecisionTreeRegressor().fit(X, X), None, "2 outcomes"),
        (DecisionTreeRegressor().fit(X, y), ["a"], "needs 2 different names"),
        (make_pipeline(PCA(), DecisionTreeRegressor()).fit(X, y), None, "Pipeline's PCA"),
        (make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(with_none, y), None, "None"),
    ]:
        with pytest.raises(st.StattreeError, match=cause):
            st.from_sklearn(model, names)


@pytest.mark.parametrize("scaler", ["StandardScaler", "MinMaxScaler", "RobustScaler"])
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "f8"), ("f8", "f8")])
def test_single_precision_behind_a_scaler(scaler, dtypes, tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 1000, (3000, 2)) / 10, columns=["a", "b"])
    data = data.astype(dict(zip(data, dtypes, strict=True)))
    model = make_pipeline(getattr(preprocessing, scaler)(), DecisionTreeRegressor(max_depth=12))
    model.fit(data[:300], random.normal(size=300))
    st.from_sklearn(model).save(tmp_path / "tree.json")
    found = st.load_tree(tmp_path / "tree.json").predict(data)
    np.testing.assert_allclose(found, model.predict(data))
