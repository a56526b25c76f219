# Seeded R analyses as a validator gets them: a source file, and a model or a report.
# Each is honest, or has one planted mistake.
suppressMessages({
  library(rpart)
  library(caret)
  library(recipes)
  library(parsnip)
  library(workflows)
})

pick <- function(x) x[[sample(length(x), 1)]]

synthetic_book <- function() {
  n <- pick(c(400, 900, 2000))
  d <- data.frame(
    age = sample(18:80, n, TRUE), value = round(rlnorm(n, 9, 0.7), pick(c(0, 2))),
    zone = sample(c("coast", "hill top", "Town", "vale", "東京"), n, TRUE, 5:1),
    cover = sample(c("basic", "full", "plus"), n, TRUE), grade = sample(12, n, TRUE),
    direct = runif(n) > 0.5, score = round(rnorm(n), 3)
  )
  signal <- rnorm(1, 1.2, 0.3) * (d$age < 35) + (d$zone %in% c("coast", "vale")) +
    0.7 * log(d$value / 8000) + 0.6 * (d$cover == "full") - 0.1 * d$grade
  outcome <- pick(c("lapse", "lapse", "cost", "claims"))
  d$years <- round(runif(n, 0.1, 1), 2)
  d[[outcome]] <- switch(outcome,
    lapse = rbinom(n, 1, plogis(1.8 * signal - 1.2)),
    cost = round(500 + 200 * signal + rnorm(n, 0, 150), 2),
    claims = rpois(n, d$years * exp(signal - 0.3))
  )
  list(data = d, outcome = outcome, exposure = if (outcome == "claims") "years")
}

# Some rows and columns of a real table. `source` has `data`, `outcome` and perhaps `exposure`.
real_book <- function(source) {
  d <- source$data
  roles <- c(source$outcome, source$exposure)
  d <- d[sort(sample(nrow(d), min(nrow(d), pick(c(1000, 3000, 6000))))), ]
  plain <- vapply(d, function(x) is.numeric(x) || length(unique(x)) %in% 2:15, NA)
  others <- setdiff(names(d)[plain], roles)
  d <- d[c(sort(sample(others, min(length(others), pick(5:9)))), roles)]
  rownames(d) <- NULL
  source$data <- d[!is.na(d[[source$outcome]]), ]
  source
}

FAULTS <- c("identifier", "leak", "copied rows", "no better than the root")
CHANGES <- c("rows removed", "outcomes changed", "column rescaled", "levels swapped", "cells mixed")
EDITS <- c("node edited", "cut edited")
READINGS <- c("plain", "plain", "factors", "no header", "na.strings", "code for a gap", "labels",
              "bands", "NA level", "duration", "padded")
ROWS <- c("all", "all", "sample", "all but a sample", "first rows", "subset", "inline filter",
          "filtered tibble", "sampled tibble", "na.omit", "drop_na", "partition", "initial_split")
FORMS <- c("rpart", "rpart", "rpart", "workspace", "butcher", "caret", "caret interaction",
           "caret recipe", "caret down", "parsnip", "workflow", "workflow recipe", "mlr3",
           "printed", "printed", "table")

# A fault is in the file itself, so the model agrees with it.
with_fault <- function(book, fault, predictors) {
  d <- book$data
  y <- d[[book$outcome]]
  n <- nrow(d)
  if (fault == "identifier") d <- d[order(rank(y) + rnorm(n, 0, n / 3)), ]
  if (fault == "copied rows") d <- d[sample(c(seq_len(n), sample(n, n * pick(c(0.3, 1))))), ]
  if (fault == "no better than the root") d[predictors] <- d[sample(n), predictors]
  if (fault == "leak") {
    is_flag <- length(unique(y)) == 2
    d$later <- if (is_flag) {
      ifelse(xor(y == y[1], runif(n) < 0.005), "open", sample(c("closed", "moved"), n, TRUE))
    } else {
      round(y * runif(n, 0.99, 1.01), 3)
    }
  }
  d
}

changed <- function(d, change, outcome, column, fitted) {
  some <- fitted[sample(length(fitted), max(3, length(fitted) * pick(c(0.01, 0.05))))]
  x <- d[[column]]
  if (change == "rows removed") return(d[-some, ])
  if (change == "outcomes changed") {
    y <- d[[outcome]]
    kinds <- unique(y)
    d[[outcome]][some] <- if (length(kinds) == 2) ifelse(y[some] == kinds[1], kinds[2], kinds[1]) else y[some] + 1
  }
  if (change == "column rescaled") d[[column]] <- x * pick(c(1000, 0.01, 1.1))
  if (change == "levels swapped") {
    two <- attr(column, "levels")
    d[[column]] <- ifelse(x == two[1], two[2], ifelse(x == two[2], two[1], x))
  }
  if (change == "cells mixed") {
    some <- sample(nrow(d), nrow(d) / 5)
    d[[column]][some] <- x[sample(some)]
  }
  d
}

edited <- function(fit, edit) {
  frame <- fit$frame
  if (edit == "cut edited") {
    first <- cumsum(c(1, (frame$var != "<leaf>") + frame$ncompete + frame$nsurrogate))
    cuts <- first[which(frame$var != "<leaf>")]
    cuts <- cuts[abs(fit$splits[cuts, "ncat"]) == 1 & fit$splits[cuts, "index"] != 0.5]
    if (!length(cuts)) return(NULL)
    k <- pick(cuts)
    cut <- fit$splits[k, "index"]
    fit$splits[k, "index"] <- cut + pick(c(-1, 1)) * max(1, abs(cut) / 7)
    return(fit)
  }
  k <- pick(which(frame$var == "<leaf>"))
  part <- pick(c("n", "value"))
  if (part == "n") frame$n[k] <- frame$n[k] + 9L
  if (part == "value" && fit$method == "class") {
    frame$yval2[k, 4:5] <- frame$yval2[k, 4:5] + c(0.04, -0.04) * sign(frame$yval2[k, 5] - 0.5)
  } else if (part == "value") {
    frame$yval[k] <- frame$yval[k] * 1.1 + 0.01
  }
  fit$frame <- frame
  fit
}

significance_table <- function(fit, d, book, is_wrong) {
  y <- d[[book$outcome]]
  is_flag <- length(unique(y)) == 2
  if (is_flag) y <- as.numeric(y == sort(unique(y))[2])
  leaves <- which(fit$frame$var == "<leaf>")
  paths <- lapply(as.integer(rownames(fit$frame))[leaves], function(k) rev(k %/% 2^(0:floor(log2(k))))[-1])
  labels <- setNames(labels(fit, digits = 15, minlength = 0), rownames(fit$frame))
  time <- if (!is.null(book$exposure)) d[[book$exposure]] else rep(1, nrow(d))
  tests <- if (!is.null(book$exposure)) {
    list(`poisson.test against the rest` = function(i) {
      poisson.test(c(sum(y[i]), sum(y[!i])), c(sum(time[i]), sum(time[!i])))
    })
  } else if (is_flag) {
    two <- function(i, ...) prop.test(c(sum(y[i]), sum(y[!i])), c(sum(i), sum(!i)), ...)
    list(
      `against the rest, with Yates` = two,
      `against the rest, without Yates` = function(i) two(i, correct = FALSE),
      fisher.test = function(i) fisher.test(table(i, y)),
      binom.test = function(i) binom.test(sum(y[i]), sum(i), mean(y))
    )
  } else {
    list(
      `Welch's t.test against the rest` = function(i) t.test(y[i], y[!i]),
      `t.test against the overall mean` = function(i) t.test(y[i], mu = mean(y))
    )
  }
  test <- pick(names(tests))
  table <- do.call(rbind, Map(function(leaf, path) {
    i <- fit$where == leaf
    data.frame(Segment = paste(labels[as.character(path)], collapse = " & "), Policies = sum(i),
               Rate = signif(sum(y[i]) / sum(time[i]), 4), p.value = signif(tests[[test]](i)$p.value, 3))
  }, leaves, paths))
  if (is_wrong) {
    column <- pick(c("Policies", "Rate", "p.value"))
    k <- pick(which(table[[column]] > 0))
    table[[column]][k] <- if (column == "Policies") table$Policies[k] + 10 else signif(table[[column]][k] * 0.8, 3)
  }
  structure(table, test = test)
}

wrapped <- function(form, formula, d, cp, is_class) {
  mode <- if (is_class) "classification" else "regression"
  tree <- decision_tree(mode, cost_complexity = cp, min_n = 20)
  steps <- function() {
    r <- step_impute_median(recipe(formula, d), all_numeric_predictors())
    r <- step_impute_mode(r, all_nominal_predictors())
    if (runif(1) < 0.5) r <- step_YeoJohnson(r, all_double_predictors())
    if (runif(1) < 0.7) r <- step_normalize(r, all_numeric_predictors())
    if (runif(1) < 0.5) r <- step_other(r, all_nominal_predictors(), threshold = 0.08, other = "rare")
    if (runif(1) < 0.7) r <- step_dummy(r, all_nominal_predictors())
    r
  }
  control <- caret::trainControl("none", sampling = if (form == "caret down") "down")
  caret <- function(x, ...) {
    caret::train(x, d, method = "rpart", tuneGrid = data.frame(cp = cp), trControl = control, ...)
  }
  terms <- all.vars(formula)
  switch(form,
    caret = caret(formula, na.action = na.omit, preProcess = pick(list(NULL, c("center", "scale")))),
    `caret down` = caret(formula, na.action = na.omit),
    `caret interaction` = caret(update(formula, paste(". ~ . +", terms[2], ":", terms[3])), na.action = na.omit),
    `caret recipe` = caret(steps()),
    parsnip = fit(tree, formula, d),
    workflow = fit(workflow(formula, tree), d),
    `workflow recipe` = fit(workflow(steps(), tree), d),
    mlr3 = {
      d <- as.data.frame(lapply(d[terms], function(x) if (is.character(x)) factor(x) else x))
      task <- if (is_class) mlr3::as_task_classif(d, terms[1]) else mlr3::as_task_regr(d, terms[1])
      mlr3::lrn(paste0(if (is_class) "classif" else "regr", ".rpart"), cp = cp)$train(task)
    }
  )
}

inner_fit <- function(model) {
  if (inherits(model, "train")) return(model$finalModel)
  if (inherits(model, "Learner")) model$model else extract_fit_engine(model)
}

# One attempt at an analysis in a given style. NULL where the data does not lend itself to it.
attempt <- function(style, source, folder) {
  book <- if (is.null(source)) synthetic_book() else real_book(source)
  form <- style$form
  mistake <- style$mistake
  is_plain <- form %in% c("rpart", "workspace", "butcher", "printed", "table")
  y <- book$outcome
  predictors <- setdiff(names(book$data), c(y, book$exposure))
  if (!is_plain) book$exposure <- NULL
  raw <- with_fault(book, mistake, predictors)
  raw <- cbind(policy_id = 500000 + 3 * seq_len(nrow(raw)), raw)
  predictors <- c(predictors, switch(mistake, identifier = "policy_id", leak = "later"))
  is_flag <- length(unique(raw[[y]])) == 2
  is_class <- is_flag && (is.character(raw[[y]]) || runif(1) < 0.7)
  if (form == "caret down" && !is_class) return(NULL)
  is_varied <- vapply(raw, function(x) is.numeric(x) && length(unique(x)) > 10, NA)
  number <- pick(setdiff(intersect(predictors, names(raw)[is_varied]), c("policy_id", "later")))
  words <- intersect(predictors, names(raw)[vapply(raw, is.character, NA)])
  word <- if (length(words)) pick(words)
  reading <- style$reading
  if (reading %in% c("na.strings", "code for a gap", "NA level") || style$rows %in% c("na.omit", "drop_na")) {
    for (name in c(if (reading != "NA level") number, if (reading != "code for a gap") word)) {
      raw[[name]][runif(nrow(raw)) < 0.06] <- NA
    }
  }
  if (reading == "duration") {
    raw$start <- as.Date("2020-01-01") + sample(900, nrow(raw), TRUE)
    raw$end <- raw$start + rank(raw[[number]], "keep", "min")
  }

  write_file <- function(d, name) {
    if (reading == "code for a gap") d[[number]][is.na(d[[number]])] <- -999
    if (reading == "padded" && all(d[[number]] %in% c(0:9999, NA))) {
      d[[number]] <- ifelse(is.na(d[[number]]), NA, sprintf("%05d", d[[number]]))
    }
    write.table(d, path <- file.path(folder, name), sep = ",", row.names = FALSE, qmethod = "double",
                col.names = reading != "no header", na = if (reading == "na.strings") "?" else "NA")
    path
  }
  d <- read.csv(write_file(raw, "data.csv"), header = reading != "no header",
                na.strings = c("NA", "?", "-999"), stringsAsFactors = reading == "factors")
  known <- setNames(names(d), names(raw))
  if (is_class) d[[known[y]]] <- factor(d[[known[y]]])
  if (reading == "labels" && is_class) levels(d[[known[y]]]) <- c("Stayed", "Left")
  if (reading == "labels" && !is_class && length(word)) d[[word]] <- toupper(d[[word]])
  if (reading == "bands") {
    breaks <- unique(signif(quantile(d[[number]], c(0.25, 0.5, 0.8), na.rm = TRUE), 2))
    d[[number]] <- cut(d[[number]], c(-Inf, breaks, Inf), right = runif(1) < 0.7)
  }
  if (reading == "NA level" && length(word)) d[[word]] <- addNA(factor(d[[word]]))
  terms <- known[predictors]
  if (reading == "duration") {
    d[c("start", "end")] <- lapply(d[c("start", "end")], as.Date)
    d$term <- d$end - d$start
    terms[number] <- pick(c("term", if (form != "printed") "I(end - start)"))
  }
  response <- if (is.null(book$exposure)) known[y] else sprintf("cbind(%s, %s)", known[book$exposure], known[y])
  formula <- reformulate(terms, str2lang(response), env = globalenv())

  n <- nrow(d)
  tb <- tibble::as_tibble(d)
  by <- known[[pick(setdiff(predictors, c("later", if (reading %in% c("bands", "NA level")) c(number, word))))]]
  condition <- if (is.numeric(d[[by]])) {
    call(">=", as.name(by), unname(quantile(d[[by]], 0.2, type = 1, na.rm = TRUE)))
  } else {
    call("!=", as.name(by), names(which.min(table(d[[by]]))))
  }
  seed <- pick(c(123, 42, sample(1e4, 1), sample(1e9, 1)))
  after <- sample(1e9, 1)
  set.seed(seed)
  train <- switch(style$rows,
    all = d,
    sample = d[sample(n, 0.7 * n), ],
    `all but a sample` = d[-sample(n, 0.25 * n), ],
    `first rows` = head(d, 0.8 * n),
    subset = , `inline filter` = d[which(eval(condition, d)), ],
    `filtered tibble` = dplyr::filter(tb, !!condition),
    `sampled tibble` = dplyr::slice_sample(tb, prop = 0.75),
    na.omit = na.omit(d),
    drop_na = tidyr::drop_na(tb),
    partition = d[caret::createDataPartition(d[[known[y]]], p = 0.7, list = FALSE), ],
    initial_split = rsample::training(rsample::initial_split(d))
  )
  fitted <- match(train[[1]], d[[1]])
  call <- bquote(rpart(.(formula), data = train, cp = 0.004))
  if (style$rows == "subset") call[c("data", "subset")] <- list(quote(d), condition)
  if (style$rows == "inline filter") call$data <- bquote(dplyr::filter(tb, .(condition)))
  fit <- eval(call)
  set.seed(after)

  # The honest analyst prunes by the one-standard-error rule.
  errors <- fit$cptable
  best <- which.min(errors[, "xerror"])
  size <- which(errors[, "xerror"] <= sum(errors[best, c("xerror", "xstd")]))[1]
  cp <- if (size > 1) sqrt(prod(errors[size - 0:1, "CP"])) else 1
  if (mistake == "no better than the root") cp <- 0.004
  model <- fit <- prune(fit, cp)
  if (!is_plain) fit <- inner_fit(model <- wrapped(form, formula, train, cp, is_class))
  used <- gsub("`", "", unique(fit$frame$var[fit$frame$var != "<leaf>"]))
  is_used <- vapply(terms, function(term) any(used == term | (!is_plain & startsWith(used, term))), NA)
  if (!length(used)) return(NULL)
  if (mistake %in% c("identifier", "leak") && !is_used[[length(terms)]]) return(NULL)
  if (mistake %in% EDITS && is.null(model <- fit <- edited(fit, mistake))) return(NULL)

  column <- ""
  if (mistake %in% CHANGES) {
    wanted <- switch(mistake, `column rescaled` = is.numeric, `levels swapped` = is.character, is.atomic)
    columns <- Filter(function(name) wanted(raw[[name]]), predictors[is_used])
    columns <- setdiff(columns, if (reading %in% c("duration", "code for a gap")) number)
    if (!length(columns)) return(NULL)
    column <- pick(columns)
    if (mistake == "levels swapped") {
      # Two levels that the tree treats alike could be swapped without a trace.
      shares <- prop.table(table(raw[[column]][fitted][seq_along(fit$where)], fit$where), 1)
      gaps <- as.matrix(dist(shares))
      attr(column, "levels") <- rownames(gaps)[arrayInd(which.max(gaps), dim(gaps))]
    }
    ids <- raw$policy_id[fitted]
    raw <- changed(raw, mistake, y, column, fitted)
    fitted <- which(raw$policy_id %in% ids)[order(match(raw$policy_id[raw$policy_id %in% ids], ids))]
    write_file(raw, "data.csv")
  }
  write_file(raw[fitted, ], "training.csv")

  name <- switch(form, printed = "tree.txt", table = "table.csv", workspace = "work.RData", "model.rds")
  path <- file.path(folder, name)
  test <- ""
  if (form == "table") {
    if (anyNA(train[terms]) || nrow(fit$frame) > 41) return(NULL)
    table <- significance_table(fit, train, book, mistake == "figure wrong")
    test <- attr(table, "test")
    write.csv(table, path, row.names = FALSE)
  } else if (form == "printed") {
    writeLines(paste0(pick(c("", "## ")), capture.output(print(fit))), path)
  } else if (form == "workspace") {
    save(fit, train, file = path)
  } else {
    saveRDS(if (form == "butcher") butcher::butcher(fit) else model, path)
  }
  is_drawn <- style$rows %in% c("sample", "all but a sample", "sampled tibble", "partition", "initial_split")
  c(style, model = name, column = unname(known[column]), test = test,
    seed = if (is_plain && (is_drawn || style$rows == "all") && runif(1) < 0.5) seed else NA)
}

# Odd seeds are honest.
random_style <- function(seed) {
  form <- pick(FORMS)
  is_plain <- form %in% c("rpart", "workspace", "butcher", "printed")
  mistakes <- c(FAULTS, CHANGES, if (is_plain) c(EDITS, EDITS))
  # A cut that is retyped in text cannot be told from a column that was shifted.
  if (form == "printed") mistakes <- setdiff(mistakes, "cut edited")
  if (form == "table") mistakes <- c("figure wrong", "figure wrong", "leak")
  readings <- if (is_plain) READINGS else setdiff(READINGS, c("NA level", "duration"))
  list(
    form = form,
    reading = if (form == "table") "plain" else pick(readings),
    rows = if (form == "table") "all" else pick(ROWS),
    mistake = if (seed %% 2) "none" else pick(mistakes)
  )
}

write_analysis <- function(seed, folder, source = NULL) {
  set.seed(seed)
  dir.create(folder, showWarnings = FALSE)
  for (turn in 0:199) {
    if (turn %% 10 == 0) style <- random_style(seed)
    made <- tryCatch(suppressWarnings(suppressMessages(attempt(style, source, folder))), error = function(e) NULL)
    if (!is.null(made)) return(made)
  }
  stop("No analysis could be made from seed ", seed)
}
