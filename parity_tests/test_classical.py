"""R's classical tests: every figure at 1e-8, and the printed text."""

import math

import numpy as np
import pytest

import stattree as st

pytestmark = pytest.mark.filterwarnings("ignore:Chi-squared approximation", "ignore:x has been")

ALTERNATIVES = ["two.sided", "less", "greater"]
FIGURES = ["statistic", "parameter", "p_value", "estimate", "conf_int"]
BATCH = """
lapply(cases, function(case) tryCatch({
  if (test == "fisher.test" && length(case$x) > 16) case$workspace <- 5e6
  result <- do.call(test, case)
  result$data.name <- "data"
  result$p.value <- as.numeric(result$p.value)
  list(statistic = result$statistic, parameter = result$parameter, p_value = result$p.value,
       estimate = result$estimate, conf_int = result$conf.int,
       text = paste(capture.output(print(result)), collapse = "\\n"))
}, error = function(e) NULL))
"""


def ask(r, test, cases, code=BATCH):
    def r_name(name):
        return "or" if name == "odds_ratio" else name.replace("_", ".")

    return r(code, test=test, cases=[{r_name(k): v for k, v in case.items()} for case in cases])


def close(expected, rel=1e-8, floor=1e-300):
    values = [math.nan if value is None else value for value in expected]
    return pytest.approx(values, rel=rel, abs=floor, nan_ok=True)


def listed(value):
    return [] if value is None else np.atleast_1d(value).tolist()


def printed(result):
    return str(result).replace(f"data:  {result.data_name}\n", "data:  data\n")


def assert_same_text(result, answer):
    """Rounding error alone may show as 1e-31 for 0, or tip a figure that ends in exactly 5."""
    ours, theirs = printed(result), answer["text"][0]
    if ours == theirs:
        return True
    for mine, other in zip(ours.split(), theirs.split(), strict=True):
        if mine != other:
            assert [float(mine.strip(","))] == close([float(other.strip(","))], 1e-3, 1e-14)
    return False


def assert_agree(r, test, cases):
    function, same_text = getattr(st, test.replace(".", "_")), []
    for case, answer in zip(cases, ask(r, test, cases), strict=True):
        if answer is None:
            with pytest.raises(st.StattreeError):
                function(**case)
            continue
        result = function(**case)
        for name in FIGURES:
            floor = 1e-300 if name == "p_value" else 1e-15
            assert listed(getattr(result, name)) == close(answer[name] or [], floor=floor), case
        same_text.append(assert_same_text(result, answer))
    assert len(same_text) > 0.8 * len(cases)
    assert np.mean(same_text) > 0.97


def options(rng):
    return {
        "alternative": str(rng.choice(ALTERNATIVES)),
        "conf_level": float(rng.choice([0.95, 0.95, 0.9, 0.99, 0.999, 0.8])),
    }


def trials(rng, groups):
    n = rng.integers(1, 10 ** rng.integers(1, 9), groups, endpoint=True)
    rate = rng.choice([0.001, 0.05, 0.3, 0.5, 0.98])
    return rng.binomial(n, rate).astype(float), n.astype(float), float(rate)


def random_table(rng, shape, largest):
    return rng.poisson(rng.uniform(0, largest, shape)).astype(float)


def test_prop_test(r):
    rng = np.random.default_rng(1)
    cases = [
        {"x": [199, 342], "n": [1994, 7714]},
        {"x": [199, 342], "n": [1994, 7714], "correct": False},
        {"x": [12, 20], "n": [40, 130]},
        {"x": 0, "n": 20, "p": 0.1},
        {"x": 5, "n": 10},
        {"x": 3, "n": 10, "alternative": "less", "conf_level": 0.3},
        {"x": [0, 0], "n": [20, 30]},
        {"x": [20, 30], "n": [20, 30]},
        {"x": [0, 30], "n": [20, 30]},
        {"x": [2.5, 7.25], "n": [20.5, 30]},
        {"x": [2, None, 9], "n": [20, 10, 30]},
        {"x": np.array([[3, 17], [9, 11]])},
        {"x": [3, 0], "n": [20, 0]},
        {"x": [30, 1], "n": [20, 10]},
        {"x": 3, "n": 10, "p": 0},
    ]
    for _ in range(400):
        groups = int(rng.choice([1, 1, 2, 2, 2, 3, 12]))
        x, n, rate = trials(rng, groups)
        given = {"p": [rate] * groups} if rng.random() < 0.4 else {}
        cases.append({"x": x, "n": n, "correct": bool(rng.random() < 0.5), **given, **options(rng)})
    assert_agree(r, "prop.test", cases)


def test_binom_test(r):
    rng = np.random.default_rng(2)
    cases = [{"x": x, "n": 20, "p": p} for x in (0, 7, 10, 20) for p in (0, 0.35, 0.5, 1)]
    cases += [{"x": [682, 243], "p": 0.75}, {"x": 2.5, "n": 9}, {"x": 0, "n": 0}, {"x": 5, "n": 4}]
    for _ in range(400):
        x, n, rate = trials(rng, 1)
        # R sums over every possible count.
        if n[0] <= 1e6:
            cases.append({"x": x, "n": n, "p": rate * rng.choice([1, 1, 0.9]), **options(rng)})
    assert_agree(r, "binom.test", cases)


def test_poisson_test(r):
    rng = np.random.default_rng(3)
    cases = [
        {"x": [10, 30], "T": [50, 320]},
        {"x": [0, 0], "T": [1, 2]},
        {"x": [4, 0]},
        {"x": [0, 4], "r": 0},
        *({"x": x, "r": rate} for x in (0, 2, 3, 4, 900) for rate in (0, 0.01, 3, 600)),
        {"x": 1.5},
        {"x": [1, 2, 3]},
    ]
    for _ in range(300):
        exposure = rng.uniform(0.1, 10.0 ** rng.integers(0, 7), rng.integers(1, 3))
        x = rng.poisson(0.1 * exposure)
        rate = (0.1 if len(x) == 1 else 1) * rng.choice([1, 1, 0.9, 1.2])
        cases.append({"x": x, "T": exposure, "r": rate, **options(rng)})
    assert_agree(r, "poisson.test", cases)


def test_t_test(r):
    rng = np.random.default_rng(4)
    cases = [
        {"x": [10, 30, 50, 70], "y": list(range(10, 18))},
        {"x": [1, 1, 1], "y": [2, 2]},
        {"x": [1, 1, 1], "y": [2, 5]},
        {"x": [0.1, 0.1, 0.1]},
        {"x": [0, 0, 0], "mu": 1},
        {"x": [0, 0], "y": [0, 0], "alternative": "less"},
        {"x": [1, 2, 3], "y": [1, 2, 3], "paired": True},
        {"x": [1]},
        {"x": [1], "y": [2, 5]},
        {"x": [1], "y": [2, 5], "var_equal": True},
        {"x": [1, None, 4, 9], "y": [2, 5, None, 3], "paired": True},
        {"x": [1, None, 4, 9], "y": [2, 5, None, 3]},
    ]
    for _ in range(300):
        scale, kind = 10.0 ** rng.integers(-6, 9), rng.integers(4)
        x = scale * rng.lognormal(size=rng.integers(2, 60))
        y = scale * rng.normal(1.5, size=len(x) if kind == 1 else rng.integers(2, 60))
        extra = [{}, {"y": y, "paired": True}, {"y": y}, {"y": y, "var_equal": True}][kind]
        cases.append({"x": x, "mu": scale * rng.integers(2), **extra, **options(rng)})
    assert_agree(r, "t.test", cases)


def test_chisq_test(r):
    rng = np.random.default_rng(5)
    cases = [
        {"x": np.array([[0, 20], [0, 30]])},
        {"x": np.array([[5, 5], [5, 5]])},
        {"x": np.array([[6.6, 3.4], [2.4, 7.6]])},
        {"x": np.array([[3, 9, 4]])},
        {"x": [3, 9], "p": [0.5, 0.6]},
        {"x": [3, -9]},
        {"x": list("aabbccab"), "y": ["u", "v", None, "u", "v", "v", "u", "v"]},
    ]
    for _ in range(200):
        table = random_table(rng, rng.choice([2, 2, 2, 3, 6], 2), 10 ** rng.integers(1, 9))
        cases.append({"x": table, "correct": bool(rng.random() < 0.7)})
        if rng.random() < 0.5:
            cases.append({"x": table[0], "p": table[0] + table[1] + 1, "rescale_p": True})
    assert_agree(r, "chisq.test", cases)


def test_chisq_test_cells(r):
    for x in (np.array([[12, 5, 9], [7, 21, 3]]), np.array([3, 9, 4])):
        result = st.chisq_test(x)
        for name, cells in r("chisq.test(x)[c('expected', 'residuals')]", x=x).items():
            np.testing.assert_allclose(getattr(result, name), cells, rtol=1e-8)


def test_mcnemar_test(r):
    rng = np.random.default_rng(6)
    cases = [{"x": np.array([[7, b], [c, 8]])} for b in (0, 1, 3) for c in (0, 3)]
    cases += [{"x": list("aabbabba"), "y": list("abbbbbaa")}, {"x": np.ones((2, 3))}]
    for size in rng.choice([2, 2, 3, 5], 200):
        table = random_table(rng, (size, size), 10 ** rng.integers(0, 7))
        cases.append({"x": table, "correct": bool(rng.random() < 0.7)})
    assert_agree(r, "mcnemar.test", cases)


def two_by_two_cases():
    rng = np.random.default_rng(7)
    edges = [[7, 3, 2, 8], [40, 1, 2, 900], [6.6, 3.4, 2.4, 7.6], [0, 3, 0, 8], [0, 0, 0, 0]]
    edges += [[5, 0, 0, 5], [0, 5, 5, 0], [5, 5, 5, 5], [199, 1795, 342, 7372]]
    edges += [[20_000, 380_000, 30_500, 569_500]]
    cases = [{"x": np.reshape(cells, (2, 2))} for cells in edges]
    for _ in range(200):
        table = random_table(rng, (2, 2), rng.choice([3, 10, 40, 400]))
        cases.append({"x": table, "odds_ratio": rng.choice([1, 1, 2.5]), **options(rng)})
    return cases


def test_fisher_test_two_by_two(r):
    cases = two_by_two_cases()
    for case, answer in zip(cases, ask(r, "fisher.test", cases), strict=True):
        result = st.fisher_test(**case)
        assert [result.p_value] == close(answer["p_value"]), case
        ours, theirs = [result.estimate, *result.conf_int], answer["estimate"] + answer["conf_int"]
        # R solves for the odds ratio, or above 1 its inverse, to uniroot's default tolerance.
        for mine, other in zip(ours, theirs, strict=True):
            pair = (1 / mine, 1 / other) if other > 1 else (mine, other)
            assert abs(pair[0] - pair[1]) < np.finfo(float).eps ** 0.25, case
        assert printed(result).splitlines()[:7] == answer["text"][0].splitlines()[:7]


def test_fisher_limits_are_where_r_gives_their_tail_probability(r):
    """Shows that the small gaps from R's limits are R's."""
    tables = [case["x"] for case in two_by_two_cases()[:60] if case["x"].all()]
    cases = [
        {"x": table, "odds_ratio": float(f"{limit:.11g}"), "alternative": side, "conf_int": False}
        for table in tables
        for limit, side in zip(st.fisher_test(table).conf_int, ("greater", "less"), strict=True)
    ]
    tails = [answer["p_value"][0] for answer in ask(r, "fisher.test", cases)]
    assert tails == close([0.025] * len(cases))


def test_fisher_test_larger_tables(r):
    rng = np.random.default_rng(8)
    cases = [
        {"x": np.array([[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]])},
        {"x": np.array([[30, 0, 0], [0, 30, 0], [0, 0, 30]])},
        {"x": np.array([[120, 90, 300], [1400, 1300, 2900]])},
        {"x": np.array([[3, 0, 2], [0, 0, 0]])},
        {"x": list("aabbccab"), "y": list("uvwuvvuw")},
    ]
    sizes = [((2, 3), 40), ((5, 2), 12), ((3, 3), 8), ((3, 4), 5), ((4, 4), 3), ((2, 10), 4)]
    sizes = sizes * 25 + [((5, 5), 3), ((6, 6), 1.5), ((3, 6), 5), ((2, 16), 2)] * 3
    cases += [{"x": random_table(rng, *size)} for size in sizes]
    assert_agree(r, "fisher.test", cases)


@pytest.mark.parametrize("test", ["fisher.test", "chisq.test"])
def test_simulated_p_values_agree_within_simulation_error(r, test):
    tables = [np.array([[7, 3, 1], [2, 8, 4]]), np.array([[2, 2, 1], [2, 1, 2], [0, 3, 3]])]
    tables += [[3, 4, 9]] * (test == "chisq.test")
    cases = [{"x": table, "simulate_p_value": True, "B": 20_000} for table in tables]
    for case, answer in zip(cases, ask(r, test, cases), strict=True):
        result, (p,) = getattr(st, test.replace(".", "_"))(**case), answer["p_value"]
        assert abs(result.p_value - p) < 4 * math.sqrt(2 * p * (1 - p) / case["B"])
        assert printed(result).split("p-value =")[0] == answer["text"][0].split("p-value =")[0]


def test_data_line_reads_as_in_r(r):
    calls = {
        "prop.test(c(199, 342), c(1994, 7714))": st.prop_test([199, 342], [1994, 7714]),
        "prop.test(0, 20, 0.1)": st.prop_test(0, 20, 0.1),
        "binom.test(3, 20)": st.binom_test(3, 20),
        "poisson.test(c(10, 30), c(50, 320))": st.poisson_test([10, 30], [50, 320]),
        "t.test(c(1, 2.5, 4), c(3, 9))": st.t_test([1, 2.5, 4], [3, 9]),
    }
    for call, result in calls.items():
        assert str(result) == "\n".join(r(f"capture.output({call})"))


def test_p_adjust(r):
    rng = np.random.default_rng(9)
    methods = r("p.adjust.methods")
    vectors = [[0.01, None, 0.02, 0.04], [0.3], [0.02, 0.03], [0.0, 1.0, 1.0], [math.nan, 0.2]]
    for size in rng.integers(1, 15, 25):
        p = (rng.random(size) ** 4).round(rng.choice([2, 12]))
        vectors.append(np.where(rng.random(size) < 0.15, np.nan, p))
    cases = [
        {"p": p, "method": method, **extra}
        for p in vectors
        for method in methods
        for extra in ({}, {"n": len(p) + 3})
    ]
    answers = ask(r, "p.adjust", cases, "lapply(cases, do.call, what = test)")
    for case, answer in zip(cases, answers, strict=True):
        assert st.p_adjust(**case).tolist() == close(answer), case


def test_power_prop_test(r):
    rng = np.random.default_rng(10)
    names, cases = ["n", "p1", "p2", "sig_level", "power"], []
    for unknown in names * 50:
        p1 = rng.uniform(0.02, 0.7)
        gap = rng.uniform(0.1, 0.4) * p1
        case = {
            "n": round(rng.uniform(10, 25) * p1 * (1 - p1) / gap**2),
            "p1": p1,
            "p2": p1 + gap,
            "sig_level": rng.choice([0.05, 0.01]),
            "power": rng.choice([0.5, 0.8, 0.9]),
            "alternative": str(rng.choice(["two.sided", "one.sided"])),
            "strict": bool(rng.random() < 0.5),
        }
        cases.append({**case, unknown: None})
    code = """lapply(cases, function(case) {
      result <- do.call(test, c(case, tol = 1e-14))
      list(unlist(result[1:5]), paste(capture.output(result), collapse = "\\n"))
    })"""
    for case, (figures, text) in zip(cases, ask(r, "power.prop.test", cases, code), strict=True):
        result = st.power_prop_test(**case)
        assert [getattr(result, name) for name in names] == close(figures), case
        assert [str(result)] == text
