"""Properties of the search that hold whatever R does."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import kl_div
from scipy.stats import rankdata

import stattree as st
from stattree.cart import grower, threads
from stattree.cart.design import code_predictors
from stattree.cart.fit import fit_frame
from stattree.cart.outcomes import anova_outcome
from stattree.cart.problem import pose
from stattree.data.formulas.frame import model_frame
from stattree.tree.settings import Control


def book(seed, n):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "smooth": rng.lognormal(size=n),
            "spiked": np.maximum(rng.normal(size=n), 0),
            "age": rng.integers(18, 90, n).astype(float),
            "town": pd.Categorical(rng.integers(0, 6, n)),
            "time": rng.uniform(0.01, 1, n),
        }
    )
    risk = 0.3 * (data.age < 30) + 0.1 * np.log(data.smooth) + 0.05 * data.town.cat.codes
    data["amount"] = rng.lognormal(risk, 1.4)
    data["count"] = rng.poisson(data.time * np.exp(risk))
    data["kind"] = pd.Categorical(np.minimum(data["count"], 2))
    data["flag"] = pd.Categorical(data["count"] > 0)
    data["spiked"] = data.spiked.mask(rng.random(n) < 0.1)
    return data


def merit(sums, criterion):
    """A side's part of a split's score, from the textbook definitions."""
    if criterion == "anova":
        return sums[:, 1] ** 2 / sums[:, 0]
    if criterion == "gini":
        return (sums**2).sum(1) / sums.sum(1)
    counts, size = (
        (sums[:, 1:], sums[:, :1]) if criterion == "poisson" else (sums, sums.sum(1)[:, None])
    )
    return (counts * np.log(np.maximum(counts, 1e-300) / size)).sum(1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("response", "criterion"),
    [
        ("amount", "anova"),
        ("cbind(time, count)", "poisson"),
        ("flag", "gini"),
        ("flag", "information"),
        ("kind", "gini"),
        ("kind", "information"),
    ],
)
def test_every_cut_is_the_best_of_all_cuts(seed, response, criterion):
    data = book(seed, 40_000)
    parms = {"split": criterion} if response in ("flag", "kind") else None
    formula = f"{response} ~ smooth + spiked + age"
    tree = st.rpart(formula, data, parms=parms, cp=-1, maxdepth=3, xval=0)
    y, where = tree.training.y, tree.apply()
    parts = np.eye(3)[y] if parms else y if y.ndim == 2 else np.column_stack((np.ones(len(y)), y))
    for node in tree.nodes:
        is_inside = where >> np.maximum(np.log2(where).astype(int) - node.depth, 0) == node.number
        for split in node.splits[: 1 + len(node.competitors)]:
            x = data[tree.predictors[split.variable].name].to_numpy()
            rows = np.flatnonzero(is_inside & ~np.isnan(x))
            rows = rows[x[rows].argsort()]
            ends = np.flatnonzero(np.diff(x[rows]))
            ends = ends[(ends >= 6) & (ends < len(rows) - 7)]
            low = parts[rows].cumsum(0)[ends]
            scores = merit(low, criterion) + merit(parts[rows].sum(0) - low, criterion)
            cuts = (x[rows[ends]] + x[rows[ends + 1]]) / 2
            assert scores[cuts == split.cut] == pytest.approx([scores.max()], rel=1e-13)


def test_results_do_not_depend_on_threads_or_on_room(monkeypatch):
    data, formula = book(4, 6000), "amount ~ smooth + spiked + age + town"
    usual = st.rpart(formula, data, cp=0.0005)
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    monkeypatch.setattr(grower, "_FIRST_CAPACITY", 2)
    cramped = st.rpart(formula, data, cp=0.0005)
    assert len(usual.nodes) > 20
    assert (repr(cramped.nodes), cramped.cp_rows) == (repr(usual.nodes), usual.cp_rows)


@pytest.mark.parametrize("response", ["amount", "flag", "cbind(time, count)"])
def test_repeats_act_as_expanded_rows(response):
    data, formula = book(5, 300), f"{response} ~ age + town"
    repeats, control = (
        np.random.default_rng(5).integers(1, 9, 300),
        Control(minbucket=60, cp=-1, maxdepth=3, xval=0),
    )
    grouped = fit_frame(model_frame(formula, data), control=control, repeats=repeats)
    expanded = fit_frame(
        model_frame(formula, data.loc[data.index.repeat(repeats)]), control=control
    )
    pd.testing.assert_frame_equal(grouped.frame, expanded.frame)


def test_a_subset_grows_as_its_own_table_and_sums_its_rows():
    data, control = book(6, 3000), Control(cp=-1, maxdepth=3, xval=0)
    frame = model_frame("amount ~ smooth + age + town", data)
    rows = np.random.default_rng(6).integers(0, 3000, 4000)
    engine = grower.Grower(code_predictors(frame.predictors, frame.columns), control)
    grown = engine.grow(anova_outcome(frame.response.values), rows)
    alone = fit_frame(frame.take(rows), control=control).frame.loc[grown.number]
    assert grown.n.tolist() == alone["n"].tolist()
    np.testing.assert_allclose(grown.sums(data.amount) / grown.n, alone["yval"])


@pytest.mark.parametrize(
    ("low", "high"),
    [(1.0, np.nextafter(1, 2)), (1.6e308, 1.7e308), (-1.7e308, 1.7e308), (0.0, 5e-324)],
)
def test_a_cut_between_extreme_neighbours_keeps_the_split(low, high):
    data = pd.DataFrame({"x": [low] * 20 + [high] * 20, "y": [0] * 20 + [1] * 20})
    tree = st.rpart("y ~ x", data)
    assert tree.predict(data).tolist() == tree.predict().tolist() == data.y.tolist()


def test_a_huge_amount_elsewhere_does_not_blur_a_small_effect():
    data = book(7, 2000)
    data["y"] = np.where(data.town == 0, 1e12, data.amount * 1e-3)
    whole = st.rpart("y ~ town + smooth + age", data, cp=0, maxdepth=3, xval=0)
    rest = st.rpart("y ~ town + smooth + age", data[data.town != 0], cp=0, maxdepth=2, xval=0)
    assert [node.n for node in whole.nodes[1:-1]] == [node.n for node in rest.nodes]
    assert whole.nodes[1].primary.improve == pytest.approx(rest.nodes[0].primary.improve, rel=1e-10)


def test_minsplit_one_gives_a_sound_tree():
    data = pd.DataFrame({"x": np.arange(8.0), "y": 2.0 ** np.arange(8)})
    assert st.rpart("y ~ x", data, minsplit=1, cp=0).predict(data).tolist() == data.y.tolist()


def test_compiled_code_is_kept_for_the_next_process():
    st.rpart("amount ~ age", book(8, 100))
    code = "import stattree; print(stattree.rpart('y~x', dict(x=range(30), y=[1] * 30)).nodes[0].n)"
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", code],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for _ in range(2)
    ]
    assert [run.communicate()[0] for run in runs] == ["30\n", "30\n"]


@pytest.mark.parametrize("weights", [None, "whole", "time"])
@pytest.mark.parametrize(
    ("response", "method"),
    [("amount", "anova"), ("far", "anova"), ("cbind(time, count)", "poisson"), ("flag", "class")],
)
def test_nodes_got_by_subtraction_equal_those_summed_from_their_rows(response, method, weights):
    data = book(9, 3000).assign(whole=np.arange(3000) % 4, far=lambda data: data.amount + 1e7)
    frame = model_frame(f"{response} ~ smooth + spiked + age + town", data, weights=weights)
    objective = pose(frame, method, None, None).outcome
    design, control = code_predictors(frame.predictors, frame.columns), Control(cp=-1, maxdepth=3)
    quick = grower.Grower(design, control, rounds_as_r=False).grow(objective)
    unsplit = grower.Grower(design, Control(maxdepth=0))
    assert len(quick.nodes) > 8
    for position, node in enumerate(quick.nodes):
        rows = quick.rows(position)
        alone = unsplit.grow(objective, rows)
        assert node["n"] == len(rows)
        np.testing.assert_allclose(quick.totals[position], alone.totals[0], rtol=1e-10, atol=1e-9)
        risk = alone.nodes["risk"][0]
        if method == "poisson":  # The rate is shrunk towards that of the whole tree's root.
            time, count = frame.response.values[rows].T
            losses = 2 * kl_div(count, node["value"] * time)
            risk = losses.sum() if weights is None else losses @ frame.weights[rows]
        assert node["risk"] == pytest.approx(risk, rel=1e-9)


@pytest.mark.parametrize("response", ["amount", "flag", "cbind(time, count)"])
def test_surrogates_are_the_same_whether_their_sums_are_derived_or_counted(response):
    """Whole weights let one side's sums be subtracted. Halving them changes only that."""
    data, rng = book(10, 5000), np.random.default_rng(10)
    data["age"] = data.age.mask(rng.random(5000) < 0.15)
    data["near"] = (data.age + data.smooth * 9).mask(rng.random(5000) < 0.15)
    formula, weights = f"{response} ~ age + near + smooth + town", rng.integers(0, 4, 5000)
    parms = {"shrink": 0} if "cbind" in response else None
    whole, halved = (
        st.rpart(formula, data, weights=weights / part, parms=parms, cp=-1, maxdepth=4, xval=0)
        for part in (1, 2)
    )
    assert any(split.count for node in whole.nodes for split in node.surrogates)
    assert [node.surrogates for node in whole.nodes] == [node.surrogates for node in halved.nodes]
    assert whole.apply().tolist() == halved.apply().tolist()


def test_codes_keep_the_order_of_numbers_that_differ_only_in_their_last_bits():
    rng = np.random.default_rng(11)
    close = 1 + rng.integers(0, 3000, 2000) * np.finfo(float).eps
    x = rng.permutation(np.concatenate((close, -close, [0.0, -0.0, 5e-324, 1.7e308, -1.7e308])))
    frame = model_frame("y ~ x", pd.DataFrame({"x": x, "y": 0}))
    design = code_predictors(frame.predictors, frame.columns)
    assert design.values[design.codes[0]].tolist() == x.tolist()
    assert rankdata(design.codes[0]).tolist() == rankdata(x).tolist()


@pytest.mark.parametrize("weights", [None, "whole", "time"])
@pytest.mark.parametrize(
    ("response", "method", "parms"),
    [
        ("paid", "anova", None),
        ("amount", "anova", None),
        ("cbind(time, count)", "poisson", None),
        ("flag", "class", {"prior": [0.5, 0.5]}),
        ("kind", "class", None),
    ],
)
def test_sums_shared_with_another_outcome_give_the_same_tree(response, method, parms, weights):
    data = book(12, 3000).assign(whole=np.arange(3000) % 4, paid=lambda d: d.amount * d["count"])
    moved = ["paid", "amount", "count", "flag", "kind"]
    other = data.assign(**data[moved][::-1].reset_index(drop=True))
    formula = f"{response} ~ smooth + spiked + age + town"
    frames = [model_frame(formula, each, weights=weights) for each in (data, other)]
    own, others = (pose(frame, method, parms, None).outcome for frame in frames)
    design = code_predictors(frames[0].predictors, frames[0].columns)
    engine = grower.Grower(design, Control(cp=-1, maxdepth=3, minbucket=40))
    usual, shared = engine.grow(own), engine.grow(own, fixed_sums=engine.fixed_sums(others))
    assert len(usual.nodes) > 6
    assert (shared.n.tolist(), shared.order.tolist()) == (usual.n.tolist(), usual.order.tolist())
