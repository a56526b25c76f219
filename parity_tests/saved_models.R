# Random rpart models on synthetic data, for the tests of reading and cross-checking them.
library(rpart)
library(survival)

random_data <- function(n) {
  x <- round(rnorm(n) * 10^sample(-4:6, 1), sample(c(0, 2, 8), 1))
  d <- data.frame(
    x = x,
    `my col` = round(runif(n, 0, 50), 1) + rank(x) / 20,
    g = factor(sample(c("a b", "c,d", "E", "it's", "q\"t"), n, TRUE), c("E", "it's", "unused", "a b", "q\"t", "c,d")),
    `地域` = sample(c("東京", "大阪", "名古屋"), n, TRUE),
    o = ordered(sample(c("low", "mid", "high", "top"), n, TRUE), c("low", "mid", "high", "top")),
    many = factor(sample(LETTERS[seq_len(sample(c(3, 11, 12, 13, 14), 1))], n, TRUE)),
    flag = runif(n) > 0.4,
    day = as.Date("2020-01-01") + sample(400, n, TRUE),
    count = sample(5, n, TRUE),
    check.names = FALSE
  )
  signal <- rank(x) / n * 2 + (d$o > "mid") + (d$g == "E") - d$flag + (d[["地域"]] == "大阪")
  d$amount <- round((signal + rnorm(n)) * 10^sample(-3:5, 1), sample(c(3, 9), 1))
  d$events <- rpois(n, exp(signal / 2 - 1))
  d$time <- round(rexp(n, exp(signal / 2)), 2) + 0.01
  d$status <- rbinom(n, 1, 0.7)
  kinds <- c("はい", "no", "Maybe so", "d", "e", "f")[seq_len(sample(c(2, 2, 2, 3, 4, 5, 6), 1))]
  d$kind <- cut(rank(signal + rnorm(n)), length(kinds), labels = kinds)
  d$w <- sample(list(sample(0:3, n, TRUE), round(runif(n, 0.1, 3), 2)), 1)[[1]]
  if (runif(1) < 0.5) {
    for (name in c("x", "my col", "g", "地域", "o", "flag", "amount", "kind")) {
      d[[name]][runif(n) < sample(c(0, 0.05, 0.3), 1)] <- NA
    }
  }
  d
}

random_model <- function(seed) {
  set.seed(seed)
  d <- random_data(sample(c(60, 150, 400), 1))
  method <- sample(c("class", "class", "anova", "poisson", "exp"), 1)
  response <- sample(switch(method,
    class = c("kind", "kind", "kind", "status", "factor(status)", "I(events > 0)"),
    anova = c("amount", "log(time)"),
    poisson = c("cbind(time, events)", "events"),
    exp = "Surv(time, status)"
  ), 1)
  terms <- sample(c(
    "x", "`my col`", "g", "地域", "o", "many", "flag", "day", "factor(count)", "log(`my col`)",
    "I(x/2 + count)"
  ), sample(2:8, 1))
  offset <- if (response == "events") "offset(log(time))"
  call <- call("rpart", reformulate(c(terms, offset), str2lang(response))[], data = quote(d), method = method)
  attributes(call[[2]]) <- NULL
  options <- list(
    cp = c(0, 0.002, 0.05, 0.9, -1), minsplit = c(6, 40), minbucket = c(2, 10), maxdepth = 1:5,
    maxcompete = c(0, 2, 9), maxsurrogate = 0:2, usesurrogate = c(0, 1), surrogatestyle = 1,
    xval = c(0, 3)
  )
  for (name in names(options)) {
    if (runif(1) < 0.25) call[[name]] <- as.numeric(options[[name]][sample(length(options[[name]]), 1)])
  }
  if (runif(1) < 0.3) call$weights <- sample(c(quote(w), quote(d$w), quote(1 + count/2)), 1)[[1]]
  if (runif(1) < 0.15) call$subset <- quote(count > 1)
  if (runif(1) < 0.15) call$cost <- as.call(c(quote(c), sample(c(1, 2, 0.5), length(terms), TRUE)))
  if (runif(1) < 0.1) call$y <- FALSE
  if (method == "class" && runif(1) < 0.6) {
    k <- if (response == "kind") nlevels(d$kind) else 2
    call$parms <- call("list", split = sample(c("gini", "information"), 1))
    if (runif(1) < 0.5) call$parms$prior <- as.call(c(quote(c), rep(1 / 8, k - 1), 1 - (k - 1) / 8))
    if (runif(1) < 0.5) {
      call$parms$loss <- call("matrix", as.call(c(quote(c), sample(4, k * k, TRUE) * (1 - diag(k)))), as.numeric(k))
    }
  }
  if (method == "poisson" && runif(1) < 0.5) {
    call$parms <- call("list", shrink = sample(c(0.5, 2), 1), method = sample(c("deviance", "sqrt"), 1))
  }
  set.seed(seed)
  fit <- eval(call)
  inner <- as.integer(rownames(fit$frame))[fit$frame$var != "<leaf>"]
  later <- runif(1)
  if (length(inner) > 2 && later < 0.2) fit <- prune(fit, mean(fit$cptable[, "CP"]))
  if (length(inner) > 2 && later > 0.9) fit <- snip.rpart(fit, sample(inner[-1], 1))
  list(fit = fit, data = d)
}
