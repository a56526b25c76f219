"""A tree inside caret, tidymodels or mlr3 predicts from the raw columns as it does in R."""

import numpy as np
import pandas as pd
import pytest

import stattree as st

pytestmark = pytest.mark.live_r

SETUP = """
for (name in c("rpart", "recipes", "parsnip", "workflows")) library(name, character.only = TRUE)
book <- function(n) {
  d <- data.frame(
    age = sample(20:70, n, TRUE), value = round(rlnorm(n, 1), 3), gain = round(rnorm(n), 3),
    zone = sample(c("a b", "c-d", "east", "rare"), n, TRUE, c(4, 4, 4, 1)), flag = runif(n) > 0.5,
    band = ordered(sample(5, n, TRUE)), day = as.Date("2020-01-01") + sample(400, n, TRUE)
  )
  d$y <- with(d, 6 + age / 15 + log(value) + gain + 2 * (zone == "c-d") + 3 * (zone == "rare") +
    flag + (band %in% c(1, 4)) + (day > "2020-07-01") + rnorm(n))
  d
}
d <- book(300); new <- book(200)
gaps <- function(d) { for (x in c("age", "value", "zone")) d[[x]][runif(nrow(d)) < 0.1] <- NA; d }
tree <- decision_tree("regression", cost_complexity = 0.001, min_n = 10)
train <- function(...) {
  caret::train(..., method = "rpart", tuneGrid = data.frame(cp = 0.001),
               trControl = caret::trainControl("none"))
}
flow <- function(steps) fit(workflow(steps, tree), d)
base <- function() recipe(y ~ ., d)
"""
GAPS = "d <- gaps(d); new <- gaps(new);"


@pytest.fixture
def saved(r, tmp_path):
    def save(code):
        paths = {name: tmp_path / name for name in ("model", "old", "fresh")}
        predicted = r(
            f"""{SETUP}
            m <- {{{code}}}
            saveRDS(m, model); saveRDS(new, fresh); write.csv(d, old, row.names = FALSE)
            options <- if (inherits(m, "train.formula")) list(na.action = na.pass)
            unname(unlist(do.call(predict, c(list(m, new), options))))
            """,
            **paths,
        )
        return paths["model"], paths["old"], paths["fresh"], predicted

    return save


@pytest.mark.parametrize(
    "code",
    [
        "fit(tree, y ~ ., d)",
        "fit_xy(tree, d[1:5], d$y)",
        "flow(y ~ log(age) + value + zone + flag + band + day)",
        "flow(log(y) ~ age + gain:value + flag)",
        "w <- add_variables(workflow(), y, c(age, zone)); "
        "fit(add_model(w, tree, formula = y ~ log(age) + zone), d)",
        "flow(base() |> step_normalize(all_numeric_predictors()) |> step_log(y, skip = TRUE))",
        "flow(base() |> step_center(age) |> step_scale(gain, factor = 2) |> step_range(value))",
        "flow(base() |> step_log(value, base = 10, offset = 1) |> step_sqrt(age))",
        "flow(base() |> step_log(gain, signed = TRUE) |> step_rm(day) |> step_nzv(age))",
        "flow(base() |> step_YeoJohnson(gain, age) |> step_BoxCox(value))",
        "flow(base() |> step_dummy(zone, band) |> step_normalize(all_numeric_predictors()))",
        "flow(base() |> step_dummy(zone, band, one_hot = TRUE) |> step_interact(~ age:gain))",
        "flow(base() |> step_other(zone, threshold = 0.2) |> step_novel(zone))",
        "flow(base() |> step_mutate(age = age / 2, k = if_else(flag, age * gain, 0)))",
        "flow(base() |> step_rename(years = age) |> step_bin2factor(flag))",
        "flow(base() |> step_cut(gain, breaks = 0:1, include_outside_range = TRUE))",
        "flow(base() |> step_cut(age, breaks = c(30, 45)) |> step_filter(value > 1))",
        f"{GAPS} flow(base() |> step_impute_mean(age) |> step_impute_median(value) "
        "|> step_impute_mode(zone) |> step_dummy(zone))",
        f"{GAPS} flow(base() |> step_indicate_na(age) |> step_unknown(zone) |> step_naomit(value))",
        "butcher::butcher(flow(base() |> step_normalize(age) |> step_dummy(zone)))",
        "butcher::butcher(flow(y ~ log(age) + zone + flag))",
        "butcher::butcher(rpart(y ~ ., d, minbucket = 3))",
        "d$w <- 1:3; e <- d; e$w <- hardhat::importance_weights(d$w); "
        "fit(add_case_weights(workflow(y ~ age + zone, tree), w), e)",
        "train(base() |> step_normalize(age) |> step_dummy(zone, band), d)",
        "train(y ~ age * zone + flag * gain + band + day, d)",
        "train(y ~ ., d, preProcess = c('BoxCox', 'center', 'scale', 'nzv'))",
        "train(y ~ ., d, preProcess = c('YeoJohnson', 'center'))",
        "train(d[1:5], d$y, preProcess = 'range')",
        f"{GAPS} train(y ~ ., d, preProcess = c('medianImpute', 'scale'), na.action = na.pass)",
        "butcher::butcher(train(y ~ age + zone + band, d))",
        "d$zone <- factor(d$zone); new$zone <- factor(new$zone); d$day <- new$day <- NULL; "
        "mlr3::lrn('regr.rpart', cp = 0.001)$train(mlr3::as_task_regr(d, 'y'))",
        f"{GAPS} rpart(y ~ age + addNA(zone), d, cp = 0.001)",
        "d$end <- d$day + d$age; new$end <- new$day + new$age; "
        "rpart(y ~ I(end - day) + difftime(end, day, units = 'weeks'), d, cp = 0.001)",
    ],
)
def test_predictions_are_rs(saved, tmp_path, code):
    model, _, fresh, predicted = saved(code)
    tree = st.read_rpart(model)
    assert len(tree.nodes) > 3
    np.testing.assert_allclose(tree.predict(fresh), predicted, rtol=1e-12)
    again = st.load_tree(tree.save(tmp_path / "tree.json"))
    np.testing.assert_allclose(again.predict(fresh), predicted, rtol=1e-12)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("flow(base() |> step_pca(age, gain))", "step_pca"),
        ("flow(base() |> step_mutate(k = age - mean(age)))", r"step_mutate.*mean\(age\)"),
        ("flow(base() |> step_log(value, skip = TRUE))", r"step_log\(skip = TRUE\)"),
        ("flow(base() |> step_dummy(zone, contrasts = 'contr.sum'))", "contr.sum"),
        ("flow(base() |> step_dummy(zone, naming = function(v, l, o) paste0(l, v)))", "eastzone"),
        ("train(y ~ age + gain, d, preProcess = 'pca')", "'pca'"),
        ("train(y ~ age + zone, d, contrasts = list(zone = 'contr.sum'))", "contr.sum"),
    ],
)
def test_other_steps_are_refused_by_name(saved, code, words):
    with pytest.raises(st.ModelError, match=words):
        st.read_rpart(saved(code)[0])


def test_a_raw_column_never_stands_in_for_a_changed_one(saved):
    model, _, fresh, _ = saved("flow(base() |> step_mutate(age = age / value) |> step_rm(value))")
    with pytest.raises(st.StattreeError, match="no column 'value'"):
        st.read_rpart(model).predict(st.read_table(fresh).drop(columns="value"))


def test_a_tree_in_an_unknown_wrapper_is_read_only_by_name(r, tmp_path):
    path = tmp_path / "model.rds"
    code = "structure(list(fit = rpart::rpart(mpg ~ wt, mtcars)), class = 'scaled')"
    r(f"saveRDS({code}, path)", path=path)
    with pytest.raises(st.ModelError, match=r"class scaled.*give the name 'fit'"):
        st.read_rpart(path)
    assert st.read_rpart(path, "fit").nodes[0].n == 32


def test_a_duration_in_an_unrecorded_unit_is_refused(r, tmp_path):
    code = """
    d <- data.frame(start = as.POSIXct("2024-01-01", "UTC"), y = 1:60)
    d$end <- d$start + 7200 * d$y
    saveRDS(rpart::rpart(y ~ I(end - start), d), path)
    """
    r(code, path=tmp_path / "model.rds")
    start = pd.Timestamp(2024, 1, 1)
    times = pd.DataFrame({"start": [start], "end": [start.replace(hour=9)]})
    with pytest.raises(st.DataError, match="unit"):
        st.read_rpart(tmp_path / "model.rds").predict(times)


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ('read.csv("/home/ann/SECRET/d.csv")', 'read.csv("d.csv")'),
        (r'read.csv("C:\\SECRET\\d.csv", na.strings = "N/A")', '("d.csv", na.strings = "N/A")'),
        ('readRDS(file.path("~", "SECRET", "d.rds"))', '"...", "d.rds"))'),
        ('read.csv(paste0("//host/SECRET/", name))', 'paste0("...", name)'),
        ('readr::read_csv("work/SECRET/d.csv")[1:9, ]$x', 'readr::read_csv("d.csv")[1:9, ]$x'),
    ],
)
def test_a_call_names_no_folder(r, tmp_path, data, shown):
    code = "m <- rpart::rpart(mpg ~ wt, mtcars); m$call$data <- str2lang(data); saveRDS(m, path)"
    r(code, data=data, path=tmp_path / "model.rds")
    tree = st.read_rpart(tmp_path / "model.rds")
    assert shown in tree.call
    assert "SECRET" not in tree.save(tmp_path / "tree.json").read_text(encoding="utf-8")
