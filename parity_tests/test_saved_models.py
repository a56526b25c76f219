"""Models that R saved load, print and predict as they do in R."""

from pathlib import Path

import numpy as np
import pytest

import stattree as st

pytestmark = pytest.mark.live_r

GENERATOR = Path(__file__).with_name("saved_models.R")
BATCH = 20
ANSWERS = """
source(generator, local = TRUE, encoding = "UTF-8")
lapply(seeds, function(seed) {
  made <- random_model(seed)
  fit <- made$fit
  saveRDS(fit, file.path(folder, paste0(seed, "-fit.rds")), version = 2 + seed %% 2)
  saveRDS(made$data, file.path(folder, paste0(seed, "-data.rds")))
  numbers <- as.integer(rownames(fit$frame))
  numbered <- fit
  numbered$frame$yval <- numbers
  cp <- median(fit$cptable[, "CP"])
  # For rates, R's other residuals are all infinite.
  kinds <- c("usual", if (fit$method %in% c("class", "anova")) c("pearson", "deviance"))
  list(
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


@pytest.mark.parametrize("first", range(1, 201, BATCH))
def test_random_models_load_print_and_predict(r, tmp_path, first):
    seeds = range(first, first + BATCH)
    answers = r(ANSWERS, generator=GENERATOR, folder=tmp_path, seeds=seeds)
    for seed, answer in zip(seeds, answers, strict=True):
        tree = st.read_rpart(tmp_path / f"{seed}-fit.rds")
        compare(tree, st.read_table(tmp_path / f"{seed}-data.rds"), answer)
        again = st.load_tree(tree.save(tmp_path / "tree.json"))
        assert (repr(again.nodes), again.summary()) == (repr(tree.nodes), tree.summary())
