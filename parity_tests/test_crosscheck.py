"""Honest analyses in R check out, and each kind of tampering is named."""

from pathlib import Path

import pytest

import stattree as st
from parity_tests.analyses import judge, write_analyses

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


BOOK = """
library(rpart); library(survival)
n <- 900
d <- data.frame(
  policy_id = 7000 + 1:n, age = sample(18:80, n, TRUE), value = round(rlnorm(n, 9), 2),
  zone = sample(c("coast", "hill top", "town", "vale 2"), n, TRUE),
  year = sample(2019:2023, n, TRUE),
  years = round(runif(n, 0.2, 1), 2), start = as.Date("2020-01-01") + sample(400, n, TRUE)
)
risk <- 1.5 * (d$age < 35) + (d$zone %in% c("coast", "vale 2")) + (d$value > 12000)
d$end <- d$start + 20 * risk + sample(60, n, TRUE)
d$lapse <- rbinom(n, 1, plogis(2 * risk - 3))
d$cost <- round(400 + 150 * risk + rnorm(n, 0, 90), 2)
d$claims <- rpois(n, d$years * exp(risk - 1))
f <- lapse ~ age + value + zone
grow <- function(data, formula = f, ...) rpart(formula, data, method = "class", cp = 0.02, ...)
pruned <- function(data) prune(rpart(f, data, method = "class", cp = 0), 0.03)
save_file <- function(d, ...) write.csv(d, csv, row.names = FALSE, ...)
save_file(d)
tb <- tibble::as_tibble(d)
"""


@pytest.fixture
def handed(r, tmp_path):
    """A model's file, its printed text and its source file, and R's `used`, counted from 0."""

    def hand(code):
        paths = {name: tmp_path / f"book.{name}" for name in ("rds", "txt", "csv")}
        used = r(
            f"""{BOOK}
            used <- NULL; m <- {{{code}}}
            if (inherits(m, "rpart")) environment(m$terms) <- globalenv()
            saveRDS(m, rds); writeLines(capture.output(print(m)), txt); used - 1""",
            **paths,
        )
        return *paths.values(), used

    return hand


@pytest.mark.parametrize(
    ("code", "how", "is_random"),
    [
        ("used <- sample(n, 600); train <- d[used, ]; grow(train)", "names", True),
        ("set.seed(86420); used <- sample(n, 600); pruned(d[used, ])", "set.seed(86420)", True),
        ("set.seed(20240131); used <- sample(n, 600); grow(tb[used, ])", "(20240131)", True),
        ("set.seed(42); used <- (1:n)[-sample(n, 250)]; pruned(d[used, ])", "(42)", True),
        ("used <- sample(n, 600); grow(tb[used, ], model = TRUE)", "values", True),
        ("used <- sample(n, 600); grow(tb[used, ], x = TRUE)", "values", True),
        ("used <- sort(sample(n, 600)); rpart(cost ~ age, tb[used, ])", "outcomes", True),
        ("used <- sample(n, 600); grow(read.csv(csv, row.names = 1)[used, ])", "names", True),
        ("used <- 301:n; grow(tb[used, ])", "last 600", False),
        ("used <- which(d$year < 2022); train <- tb[used, ]; grow(train)", "year ≤ 2021", False),
        (
            "used <- which(d$zone != 'town' & d$age > 25); train <- tb[used, ]; grow(train)",
            "zone ≠ town and age ≥ 26",
            False,
        ),
        (
            "used <- which(d$year != 2020); e <- dplyr::filter(d, year != 2020); "
            "k <- sample(nrow(e), 500); used <- used[k]; grow(e[k, ])",
            "year ≠ 2020",
            False,
        ),
        (
            "tb$years[1:90 * 9] <- NA; save_file(tb); used <- which(!is.na(tb$years)); "
            "train <- na.omit(tb); grow(train)",
            "no gap",
            False,
        ),
        (
            "d$lapse <- factor(d$lapse); set.seed(3); s <- rsample::initial_split(d); "
            "used <- s$in_id; tree <- parsnip::decision_tree('classification'); "
            "parsnip::fit(workflows::workflow(f, tree), rsample::training(s))",
            "values",
            True,
        ),
    ],
)
def test_the_training_rows_are_recovered(handed, code, how, is_random):
    model, _, data, used = handed(code)
    result = check(model, data)
    assert result.agrees, result
    assert result.rows.tolist() == used
    assert how in result.explanation
    assert (result.left_out_is_random, result.faults) == (is_random, ())
    assert result.holdout.table["n"][0] == 900 - len(used)


def test_rows_that_leave_no_trace_are_asked_for(handed):
    model, _, data, used = handed(
        "set.seed(7654321); used <- sort(sample(n, 600)); pruned(d[used, ])"
    )
    result = check(model, data)
    assert (result.agrees, result.cause, result.rows) == (False, "rows not recorded", None)
    assert "600 rows and the data gives 900" in result.explanation
    result = check(model, data, seed=7654321)
    assert (result.agrees, result.rows.tolist()) == (True, used)
    assert result.table.set_index("check")["agrees"].isna()["xerror"]


@pytest.mark.parametrize("sampling", ["down", "up"])
def test_carets_sampling_is_no_fault(handed, sampling):
    model, _, data, _ = handed(f"""
        library(caret); d$lapse <- factor(d$lapse, labels = c("no", "yes"))
        most <- d[sample(n, 700), ]
        caret::train(f, most, method = "rpart", tuneGrid = data.frame(cp = 0.03),
                     trControl = caret::trainControl("none", sampling = "{sampling}"))
    """)
    result = check(model, data)
    assert (result.agrees, result.faults) == (True, ())
    assert result.holdout.table["n"][0] == 200


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("d$lapse <- factor(d$lapse, 1:0, c('Left', 'Stayed')); grow(d)", "'1' became 'Left'"),
        (
            "d$fate <- ifelse(d$lapse, 'b', 'a'); grow(d, fate ~ age)",
            "'fate' is the data's 'lapse'",
        ),
        ("d$age <- cut(d$age, c(0, 34, 55, 99)); grow(d)", "'(0,34]'"),
        ("d$age <- cut(d$age, 4); grow(d)", "bands"),
        (
            "d$band <- cut(d$age, c(0, 35, 60, 99), c('<35', '35-59', '60+'), right = FALSE); "
            "grow(d, lapse ~ band + zone)",
            "'age' was cut at 35 and 60",
        ),
        ("d$zone[1:99] <- d$age[51:120] <- NA; save_file(d, na = '?'); grow(d)", "took '?'"),
        ("d$age[1:99] <- NA; save_file(d, na = '-999'); grow(d)", "took '-999'"),
        ("d$zone[1:99] <- NA; save_file(d); d$zone[1:99] <- 'Unknown'; grow(d)", "'Unknown'"),
        ("d$zone[1:99] <- NA; save_file(d); d$zone <- addNA(d$zone); grow(d)", ""),
        ("d$term <- d$end - d$start; grow(d, lapse ~ term)", "is end - start"),
        ("d$term <- d$end - d$start; save_file(d); grow(d, lapse ~ term)", ""),
        (
            "d$start <- as.POSIXct(d$start); d$end <- d$start + 7200 + 60 * (d$cost %/% 1); "
            "save_file(d); grow(d, lapse ~ I(end - start))",
            "",
        ),
        (
            "d <- d[c(2, 9, 3, 4)]; write.table(d, csv, sep = ',', col.names = FALSE, "
            "row.names = FALSE); grow(d, lapse ~ .)",
            "",
        ),
    ],
)
def test_the_file_is_read_as_r_had_it(handed, code, words):
    model, _, data, _ = handed(code)
    result = check(model, data)
    assert result.agrees, result
    assert words in result.explanation


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("d <- d[order(d$lapse + runif(n, 0, 2)), ]; d$policy_id <- 1:n; save_file(d); "
         "grow(d, lapse ~ policy_id)", "identifier"),
        ("d$fee <- 40 * d$lapse; save_file(d); grow(d, lapse ~ age + fee)", "leak"),
        ("d$fee <- 40 * d$lapse * (runif(n) < 0.7); save_file(d); grow(d, lapse ~ fee)", "leak"),
        ("d <- rbind(d, d[1:400, ]); save_file(d); grow(d)", "copied rows"),
        ("grow(d[sample(n, replace = TRUE), ])", "copied rows"),
        ("rpart(years ~ age + value, d, cp = 0.003)", "no better than the root"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("form", [0, 1], ids=["saved", "printed"])
def test_faults_are_named(handed, code, fault, form):
    files = handed(code)
    if form and "replace" in code:
        assert not check(files[form], files[2]).agrees  # Text does not tell which rows repeat.
        return
    result = check(files[form], files[2])
    assert (result.agrees, result.fault_names[:1]) == (True, (fault,)), result


@pytest.mark.parametrize(
    "edit",
    [
        "m$frame$n[3] <- m$frame$n[3] + 1L",
        "m$frame$yval[m$frame$var == '<leaf>'] <- 500",
        "m$splits[1, 'index'] <- 50",
        "m$cptable[2, 'rel error'] <- 0.1",
    ],
)
def test_an_edit_is_blamed_on_the_model(handed, edit):
    model, _, data, _ = handed(f"m <- rpart(cost ~ age + value + zone, d); {edit}; m")
    result = check(model, data)
    assert (result.agrees, result.cause) == (False, "edited model"), result


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("grow(d)", "lapse"),
        ("d$lapse <- factor(d$lapse, labels = c('3 or more', 'none')); grow(d)", "lapse"),
        ("grow(d, parms = list(prior = c(0.3, 0.7)))", "lapse"),
        ("grow(d, parms = list(loss = matrix(c(0, 4, 1, 0), 2)))", "lapse"),
        ("grow(d, zone ~ cost + age)", "zone"),
        ("d$age[1:60] <- d$zone[41:90] <- NA; save_file(d); grow(d)", "lapse"),
        ("d$age <- cut(d$age, c(0, 34, 55, 99)); grow(d)", "lapse"),
        ("options(digits = 3); rpart(cost ~ age + value + zone, d, cp = 0.002)", "cost"),
        ("rpart(log(cost) ~ log(value) + age + end, d, cp = 0.002)", "log(cost)"),
        ("rpart(cbind(years, claims) ~ age + zone, d)", "cbind(years, claims)"),
        ("rpart(Surv(years, lapse) ~ age + zone, d)", "Surv(years, lapse)"),
        (
            "d$year[1:90 * 7] <- d$zone[1:50] <- NA; save_file(d, na = '?'); grow(na.omit(d))",
            "lapse",
        ),
        ("grow(d[d$year > 2020, ])", "lapse"),
        ("set.seed(123); grow(d[sample(n, 700), ], minsplit = 5)", "lapse"),
    ],
)
def test_a_printed_tree_is_checked(handed, code, outcome):
    _, text, data, _ = handed(code)
    result = check(text, data)
    assert result.agrees, result
    assert result.table.set_index("check")["recomputed"]["Outcome"] == outcome


def test_an_unusual_outcome_must_be_named(handed):
    _, text, data, _ = handed("rpart(sqrt(cost) ~ age + zone, d)")
    with pytest.raises(st.StattreeError, match="--response"):
        check(text, data)
    assert check(text, data, response="sqrt(cost)").agrees


def test_a_printed_tree_predicts_as_the_model_does(handed):
    model, text, data, _ = handed("grow(d)")
    ours, theirs = (st.read_rpart(each).predict(data) for each in (text, model))
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), abs=1e-7)


def test_a_slice_of_generated_analyses_is_judged_rightly(r, tmp_path):
    seeds = range(1, 25)
    styles = write_analyses(seeds, tmp_path)
    results = [judge(tmp_path / str(seed), each) for seed, each in zip(seeds, styles, strict=True)]
    wrong = [str(result) for result in results if not result.is_right]
    assert all(result.is_right for result in results[::2]), wrong
    assert len(wrong) <= 1, wrong
