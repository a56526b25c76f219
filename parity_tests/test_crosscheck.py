"""Honest analyses in R check out, and each kind of tampering is named."""

from pathlib import Path

import pytest

import stattree as st

pytestmark = pytest.mark.live_r

GENERATOR = Path(__file__).with_name("saved_models.R")
SETUP = """
library(rpart); library(survival)
n <- 300
d <- data.frame(
  `car age` = round(runif(n, 0, 20), 1), value = round(rlnorm(n, 9)), noise = rnorm(n),
  region = sample(c("north", "South", "east", "west"), n, TRUE),
  band = sample(c("low", "mid", "high", "top"), n, TRUE), w = sample(3, n, TRUE),
  flag = runif(n) > 0.5, check.names = FALSE
)
risk <- (d$`car age` > 8) + (d$region == "north") + (d$value > 9000) + (d$band == "mid")
d$lapse <- ifelse(runif(n) < plogis(1.5 * risk - 2.5), "yes", "no")
d$cost <- round(100 * risk + rnorm(n, 0, 50), 2)
write.csv(d, csv, row.names = FALSE)
d <- read.csv(csv, stringsAsFactors = TRUE)
d$band <- ordered(d$band, c("low", "mid", "high", "top"))
f <- lapse ~ car.age + value + region + band + noise + flag
g <- update(f, cost ~ .)
once <- caret::trainControl("none")
grid <- data.frame(cp = 0.02)
"""


@pytest.fixture
def saved(r, tmp_path):
    def save(code):
        paths = {"rds": tmp_path / "model.rds", "csv": tmp_path / "data.csv"}
        r(f"{SETUP}\nset.seed(7); saveRDS({{{code}}}, rds)", **paths)
        return paths["rds"], st.read_table(paths["csv"])

    return save


def check(model, data, **options):
    return st.crosscheck(model, data, simulations=39, **options)


@pytest.mark.parametrize("first", [1, 21, 61])
def test_random_models_check_out(r, tmp_path, first):
    seeds = range(first, first + 10)
    code = """
    source(generator, local = TRUE, encoding = "UTF-8")
    for (seed in seeds) saveRDS(random_model(seed), file.path(folder, paste0(seed, ".rds")))
    """
    r(code, generator=GENERATOR, folder=tmp_path, seeds=seeds)
    for seed in seeds:
        result = check(tmp_path / f"{seed}.rds", None, seed=seed)
        assert result.agrees, result


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("rpart(f, d)", None),
        ("rpart(g, d, subset = value > 5000)", None),
        ("rpart(f, d[sample(n, 200), ])", None),
        ("keep <- sample(n, 200); rpart(f, d, subset = keep)", None),
        ("prune(rpart(g, d, cp = 0.001), 0.05)", "later pruning"),
        ("snip.rpart(rpart(g, d), 2)", "later pruning"),
        ("rpart(f, d, weights = w)", None),
        ("rpart(f, d, weights = ifelse(lapse == 'yes', 2, 1))", None),
        ("rpart(f, d, weights = runif(n), x = TRUE)", None),
        ("k <- c(1, 2, 1, 3, 1, 1); rpart(f, d, cost = k)", None),
        ("d$lapse <- relevel(d$lapse, 'yes'); rpart(f, d, parms = list(prior = 1:2 / 3))", None),
        ("rpart(d$cost ~ d$value + d$region)", None),
        ("do.call(rpart, list(f, d, cp = 0.02))", None),
        ("fit <- rpart(f, d); fit$where <- fit$y <- NULL; fit", None),
        ("caret::train(f, d, method = 'rpart', trControl = once, tuneGrid = grid)", "any"),
        (
            "caret::train(cost ~ region, d, method='rpart1SE', weights = w, trControl = once)",
            "any",
        ),
        (
            "caret::train(d[1:5], d$lapse, 'rpart', trControl = once, tuneGrid = grid)",
            "any",
        ),
    ],
)
def test_honest_analyses_agree(saved, code, cause):
    result = check(*saved(code))
    assert result.agrees, result
    assert cause in ("any", result.cause)


@pytest.mark.parametrize("process", ["NULL", "c('center', 'scale')"])
def test_a_caret_model_predicts_from_the_raw_columns(r, saved, process):
    options = f"preProcess = {process}, trControl = once, tuneGrid = grid"
    model, data = saved(f"caret::train(g, d, method = 'rpart', {options})")
    expected = r("m <- readRDS(rds); predict(m, m$trainingData)", rds=model)
    tree = st.read_rpart(model)
    assert tree.predict(data).tolist() == pytest.approx(expected)
    with pytest.raises(st.StattreeError, match="Mars"):
        tree.predict(data.assign(region="Mars"))
    result = check(model, data.assign(value=data["value"] * 2))
    assert (result.agrees, result.cause) == (False, "changed column")


def test_a_cut_within_unrecorded_rounding_is_refused(saved):
    model, _ = saved("""
        m <- caret::train(cost ~ band, d, method = "rpart1SE", trControl = once)
        environment(m$finalModel$terms) <- globalenv()
        rownames(m$finalModel$splits)[1] <- "band.Q"
        m$finalModel$splits[1, "index"] <- -0.5
        m
    """)
    with pytest.raises(st.StattreeError, match="R's rounding"):
        st.read_rpart(model)


def test_a_tie_is_proven_harmless(saved):
    # Both predictors give the same splits, so renaming one as the other makes R's choice a tie.
    model, data = saved("""
        d$twin <- d$value
        fit <- rpart(lapse ~ value + twin + region, d)
        swap <- function(x) ifelse(x == "value", "twin", ifelse(x == "twin", "value", x))
        rownames(fit$splits) <- swap(rownames(fit$splits))
        fit$frame$var <- swap(fit$frame$var)
        fit
    """)
    result = check(model, data.assign(twin=data["value"]))
    assert (result.agrees, result.cause) == (True, "harmless tie")


@pytest.mark.parametrize("formula", ["f", "g"])
def test_xerror_is_checked_given_the_seed(saved, formula):
    model, data = saved(f"rpart({formula}, d)")
    assert check(model, data, seed=7).table["agrees"].notna().all()
    assert check(model, data, seed=8).cause == "other folds"


def test_the_model_names_the_rows_that_it_left_out(saved):
    result = check(*saved("train <- d[-c(5, 50, 99), ]; rpart(f, train)"))
    assert result.agrees
    assert sorted(set(range(300)) - set(result.rows)) == [4, 49, 98]
    assert "rows 5, 50 and 99" in " ".join(result.notes)


def test_weights_that_nobody_has_are_named(saved):
    model, data = saved("outside <- d$w; m <- rpart(f, d, weights = outside); rm(outside); m")
    assert check(model, data).cause == "weights"
    assert check(model, data, weights="w").agrees


@pytest.mark.parametrize("code", ["rpart(f, d)", "rpart(f, d, y = FALSE)", "list(rpart(f, d), d)"])
def test_tampering_is_named(saved, code):
    model, data = saved(code)
    swapped = data["region"].astype(str).replace({"north": "west", "west": "north"})
    flipped = data["lapse"].astype(str)
    flipped[10] = "no" if flipped[10] == "yes" else "yes"
    for changed, cause, words in [
        (data.drop([3, 40, 41]), "other rows", "3 rows are missing"),
        (data.assign(value=data["value"] / 1000), "changed column", "'value' was rescaled"),
        (data.assign(noise=data["noise"] * 1.001), "changed column", "'noise' was rescaled"),
        (data.assign(region=swapped), "changed column", "'north' and 'west' swapped"),
        (data.assign(lapse=flipped), "changed outcome", "'lapse' changed"),
    ]:
        result = check(model, changed)
        assert (result.agrees, result.cause) == (False, cause), result
        assert words in result.explanation
    assert check(model, data.sample(frac=1, random_state=1)).agrees


def test_a_live_object_is_read(r):
    from rpy2 import rinterface

    code = "rpart::rpart(Kyphosis ~ ., rpart::kyphosis)"
    expected = r(f"capture.output(print({code}))")
    assert str(st.read_rpart(rinterface.evalr(code))).split("\n") == expected


def test_factors_are_read_with_the_spellings_that_r_gave_them(r, tmp_path):
    code = """
    pick <- function(...) sample(c(...), 200, TRUE)
    d <- data.frame(
      blank = pick("", "x", NA), words = pick("N/A", "k ", "k"), truth = pick("T", "F"),
      code = pick("007", "8"), day = pick("13/01/2020", "14/02/2020"), share = pick("5%", "10%"),
      `1st` = rnorm(200), y = rnorm(200), check.names = FALSE
    )
    write.csv(d, csv, row.names = FALSE, quote = FALSE)
    d <- transform(read.csv(csv), code = factor(code))
    saveRDS(rpart::rpart(y ~ ., d, cp = 0, maxcompete = 9), rds)
    """
    r(code, csv=tmp_path / "data.csv", rds=tmp_path / "model.rds")
    result = check(tmp_path / "model.rds", tmp_path / "data.csv")
    assert result.agrees, result


def test_a_swap_that_leaves_its_own_score_alone_is_named(saved):
    model, _ = saved("""
        d <- data.frame(g = rep(c("a", "b"), 20), x = rep(c(1, 2), 20))
        d$x[1:3] <- 3
        d$y <- (d$g == "a") + 1:40 / 1000
        write.csv(transform(d, g = rev(g)), csv, row.names = FALSE)
        rpart(y ~ g + x, d)
    """)
    result = check(model, model.with_name("data.csv"))
    assert "'a' and 'b' swapped" in result.explanation
