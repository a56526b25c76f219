"""Models that R saved load, print and predict as they do in R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stattree as st

GENERATOR = Path(__file__).with_name("saved_models.R").read_text(encoding="utf-8")
# Files come back as bytes, so that they are recorded with R's answers.
FILES = """
library(rpart)
written <- function(write, value, ...) {
  write(value, path <- tempfile(), ...)
  readBin(path, "raw", file.size(path))
}
"""
ANSWERS = """
lapply(seeds, function(seed) {
  made <- random_model(seed)
  fit <- made$fit
  environment(fit$terms) <- globalenv()
  numbers <- as.integer(rownames(fit$frame))
  numbered <- fit
  numbered$frame$yval <- numbers
  cp <- median(fit$cptable[, "CP"])
  # For rates, R's other residuals are all infinite.
  kinds <- c("usual", if (fit$method %in% c("class", "anova")) c("pearson", "deviance"))
  list(
    model = written(saveRDS, fit, version = 2 + seed %% 2),
    data = written(saveRDS, made$data),
    print = capture.output(print(fit)),
    printcp = capture.output(printcp(fit)),
    summary = capture.output(summary(fit)),
    paths = unname(path.rpart(fit, numbers, print.it = FALSE)),
    nodes = predict(numbered, made$data, type = "vector"),
    predicted = predict(fit, made$data),
    matrix = predict(fit, made$data, type = "matrix"),
    fitted = predict(fit, type = "vector"),
    splits = fit$splits[, c("count", "ncat", "improve", "adj"), drop = FALSE],
    importance = as.list(fit$variable.importance),
    residuals = if (!is.null(fit$y)) sapply(kinds, residuals, object = fit, simplify = FALSE),
    cp = cp,
    pruned = capture.output(print(prune(fit, cp)), printcp(prune(fit, cp)))
  )
})
"""


def close(ours, theirs):
    np.testing.assert_allclose(np.squeeze(ours), np.squeeze(theirs), rtol=1e-9, atol=1e-12)


def compare(tree, data, answer):
    assert str(tree).split("\n") == answer["print"]
    assert tree.printcp().split("\n") == answer["printcp"]
    assert tree.summary().split("\n") == answer["summary"]
    assert list(tree.path(tree.frame.index).values()) == answer["paths"]
    assert tree.apply(data).tolist() == answer["nodes"]
    close(tree.predict(data), answer["predicted"])
    close(tree.predict(data, type="matrix"), answer["matrix"])
    close(tree.predict(type="vector"), answer["fitted"])
    if len(tree.nodes) > 1:
        close(tree.splits[["count", "ncat", "improve", "adj"]], answer["splits"])
        importance = {name: value for name, (value,) in answer["importance"].items()}
        assert tree.variable_importance.to_dict() == pytest.approx(importance, rel=1e-9)
    for kind, values in (answer["residuals"] or {}).items():
        close(tree.residuals(kind), values)
    pruned = tree.prune(answer["cp"][0])
    assert f"{pruned}\n{pruned.printcp()}".split("\n") == answer["pruned"]


def as_file(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "seeds",
    [
        range(1, 9),
        *(pytest.param(range(s, s + 24), marks=pytest.mark.live_r) for s in range(9, 201, 24)),
    ],
    ids=lambda seeds: str(seeds[0]),
)
def test_random_models_load_print_and_predict(r, tmp_path, seeds):
    answers = r.varying(GENERATOR + FILES + ANSWERS, seeds=seeds)
    for seed, answer in zip(seeds, answers, strict=True):
        tree = st.read_rpart(as_file(tmp_path / "fit.rds", answer["model"]))
        data = st.read_table(as_file(tmp_path / "data.rds", answer["data"]))
        compare(tree, data, answer)
        again = st.load_tree(tree.save(tmp_path / "tree.json"))
        assert (repr(again.nodes), again.summary()) == (repr(tree.nodes), tree.summary())
        if seed < 9:
            assert st.crosscheck(tree, data, seed=seed, simulations=39).agrees
            assert st.crosscheck(tree, data.iloc[9:]).cause == "other rows"


@pytest.fixture
def fitted(r, tmp_path):
    """Make `d`, write it as CSV, and fit. Gives the model's file, the CSV and R's predictions."""

    def fit(data, model):
        answer = r.varying(f"""{FILES}
        {data}
        csv <- written(write.csv, d, row.names = FALSE)
        if (!is.ordered(d$g)) d <- read.csv(text = rawToChar(csv))
        fit <- local({model}, list2env(list(d = d), parent = globalenv()))
        predicted <- predict(fit, d)
        if (inherits(fit, "train")) fit$modelInfo <- NULL
        list(model = written(saveRDS, fit), csv = csv, predicted = predicted)
        """)
        model, csv = (as_file(tmp_path / name, answer[name]) for name in ("model", "csv"))
        return model, csv, answer["predicted"]

    return fit


def levels(values):
    return f"""
    d <- data.frame(g = sample({values}, 150, TRUE), x = round(runif(150, 1, 9), 1))
    d$y <- round(rnorm(20)[addNA(factor(d$g))] * 5 + d$x + rnorm(150), 2)
    """


CARET = "caret::train(y ~ ., d, method = 'rpart1SE', trControl = caret::trainControl('none'){})"


@pytest.mark.parametrize("process", ["", ", preProcess = 'scale'"])
def test_carets_contrasts_keep_rs_rounding(fitted, process):
    model, csv, predicted = fitted(levels("ordered(letters[1:7])"), CARET.format(process))
    close(st.read_rpart(model).predict(csv), predicted)
    assert st.crosscheck(model, csv, simulations=39).agrees


@pytest.mark.parametrize("call", ["rpart(y ~ ., d)", CARET.format("")], ids=["rpart", "caret"])
def test_empty_cells_are_the_level_that_read_csv_made(fitted, call):
    model, csv, predicted = fitted(levels("c('', 'a', 'b')"), call)
    tree = st.read_rpart(model)
    for data in (
        csv,
        st.read_table(csv),
        pd.read_csv(csv),
        pd.read_csv(csv, dtype={"g": "category"}),
    ):
        assert st.crosscheck(model, data, simulations=39).agrees
        close(tree.predict(data), predicted)
        sizes = st.node_tests(tree, data, simulations=39).table.set_index("node")["n"]
        assert sizes.to_dict() == tree.frame["n"].to_dict()


@pytest.mark.live_r
def test_r_verifies_a_model_with_empty_cells(fitted):
    model, csv, _ = fitted(levels("c('', 'a', 'b')"), "rpart(y ~ ., d)")
    result = st.node_tests(st.read_rpart(model), st.read_table(csv), simulations=39)
    assert result.verify_with_r(st.read_table(csv)).verification.agrees


@pytest.mark.parametrize("values", ["c('', 'a', 'b', NA)", "c('North', 'north', 'west ')"])
def test_levels_that_reading_merges_are_kept_apart(fitted, values):
    model, csv, predicted = fitted(levels(values), "rpart(y ~ ., d)")
    tree = st.read_rpart(model)
    close(tree.predict(csv), predicted)
    close(tree.predict(st.read_table(csv, exact_levels=True)), predicted)
    with pytest.raises(st.StattreeError, match="exact_levels=True"):
        tree.predict(st.read_table(csv))


@pytest.mark.parametrize("term", ["log(x)", "I(x + z)", "x + sqrt(x)"])
def test_a_rescaled_column_is_named_inside_a_computed_variable(fitted, term):
    data = levels("c('a', 'b')") + "d$z <- sample(3, 150, TRUE) / 7"
    model, csv, _ = fitted(data, f"rpart(y ~ g + {term}, d)")
    table = st.read_table(csv)
    result = st.crosscheck(model, table.assign(x=table["x"] * 100))
    assert "'x' was rescaled: its values are 100 times" in result.explanation


def test_a_swap_is_found_among_many_levels(fitted):
    data = "d <- data.frame(g = rep(paste0('k', 101:250), 3)); d$y <- rep(1:150, 3) + 1:450 %% 7"
    model, csv, _ = fitted(data, "rpart(y ~ g, d)")
    swapped = pd.read_csv(csv).replace({"k160": "k240", "k240": "k160"})
    assert "'k160' and 'k240' swapped" in st.crosscheck(model, swapped).explanation
