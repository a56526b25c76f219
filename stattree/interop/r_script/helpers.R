# The cells of a text file, a record a row.
read_text <- function(path, encoding = "UTF-8", sep = ",") {
  zipped <- identical(readBin(path, "raw", 4), as.raw(c(0x50, 0x4b, 3, 4)))
  if (zipped) path <- unzip(path, exdir = tempfile())[1]
  source <- file(path, encoding = encoding)
  on.exit(close(source))
  lines <- sub("^\ufeff", "", readLines(source, warn = FALSE, skipNul = TRUE))
  width <- max(count.fields(textConnection(lines), sep, "\"", comment.char = ""), na.rm = TRUE)
  list2DF(scan(text = lines, what = rep(list(""), width), sep = sep, quote = "\"", fill = TRUE,
               na.strings = character(), blank.lines.skip = FALSE, quiet = TRUE))
}

# The cells of a sheet, from its first row and column.
# `merged` has the top, left, bottom and right of each merged cell.
read_sheet <- function(path, sheet, merged = NULL) {
  cells <- readxl::read_excel(path, sheet, readxl::cell_limits(c(1, 1), c(NA, NA)), FALSE,
                              "list", trim_ws = FALSE, .name_repair = "minimal")
  text <- function(cell) if (is.na(cell)) "" else format(cell, digits = 17, scientific = FALSE)
  cells <- lapply(unname(cells), vapply, text, "")
  for (at in split(c(merged, 0)[-length(merged) - 1], (seq_along(merged) - 1) %/% 4)) {
    for (k in at[2]:min(at[4], length(cells))) {
      cells[[k]][at[1]:min(at[3], length(cells[[k]]))] <- cells[[at[2]]][at[1]]
    }
  }
  list2DF(cells)
}

# A data frame from an .rds file or a workspace.
read_saved <- function(path, name) {
  if (nzchar(name)) get(name, local({ load(path); environment() })) else readRDS(path)
}

# The rows of data among a file's cells, without those that are empty or in `dropped`.
as_table <- function(cells, header = 1, dropped = NULL, columns = NULL) {
  if (is.null(columns)) columns <- setNames(seq_along(cells), unlist(cells[header, ]))
  line <- seq_len(nrow(cells))
  filled <- Reduce(`|`, lapply(cells, grepl, pattern = "[^[:space:]\032]"))
  setNames(cells[line > header & filled & !line %in% dropped, columns], names(columns))
}

column <- function(table, name, gaps = NULL) {
  if (!name %in% names(table)) stop("The data has no column ", name, call. = FALSE)
  x <- table[[name]]
  if (inherits(x, c("haven_labelled", "labelled"))) x <- as.vector(unclass(x))
  if (inherits(x, "integer64")) x <- bit64::as.character.integer64(x)
  if (is.null(gaps)) x else replace(x, trimws(x) %in% trimws(gaps), NA)
}

# Full-width characters and odd spaces made plain.
narrow <- function(x) {
  trimws(chartr("\uff01-\uff5e\u3000\u00a0\u202f\u2019", "!-~   '", as.character(x)))
}

plain_number <- function(x) {
  suppressWarnings(as.numeric(if (is.factor(x)) as.character(x) else x))
}

# Numbers, or durations such as "-1 days +19:30:00", which count in days.
number_or_days <- function(x) {
  if (is.numeric(x) || !any(grepl("day|:", x))) return(plain_number(x))
  form <- "^(?:(-?\\d+) days?,? ?\\+?)?(?:(\\d+):(\\d\\d):([0-9.]+))?$"
  part <- function(k) plain_number(sub("^$", "0", sub(form, paste0("\\", k), x, perl = TRUE)))
  ifelse(x == "", NA, (86400 * part(1) + 3600 * part(2) + 60 * part(3) + part(4)) / 86400)
}

# Single-precision numbers as the shortest decimals that they stand for.
as_shown <- function(x) {
  single <- function(x) readBin(writeBin(x, raw(), size = 4), "double", length(x), size = 4)
  x <- as.numeric(x)
  shown <- x
  for (digits in 9:6) {
    rounded <- plain_number(sprintf("%.*g", digits, x))
    shown <- ifelse(single(rounded) == single(x), rounded, shown)
  }
  shown
}

# Numbers with thousands separators, units, percent signs or a decimal comma.
as_number <- function(x, mark) {
  if (is.numeric(x)) return(as.numeric(x))
  x <- narrow(x)
  parts <- "^([^0-9.,]*)([.,]?[0-9](?:[0-9.,' ]*[0-9])?\\.?(?:[eE][+-]?[0-9]+)?)([^0-9]*)$"
  around <- sub(parts, "\\1\\3", x, perl = TRUE)
  digits <- gsub(if (mark == ".") "[,' ]" else "[.' ]", "", sub(parts, "\\2", x, perl = TRUE))
  digits <- paste0(chartr(",", ".", digits), ifelse(grepl("%", around), "e-2", ""))
  negative <- grepl("[-(\u2212\u2013\u2010\u25b2\u25b3]", around) & grepl("[0-9]", x)
  dash <- grepl("^[^0-9]*[-\u2212\u2013\u2014][^0-9]*$", x) & !grepl("inf", x, ignore.case = TRUE)
  ifelse(dash, 0, plain_number(digits) * ifelse(negative, -1, 1))
}

as_flag <- function(x) {
  words <- c("true", "t", "wahr", "vrai", "1", "false", "f", "falsch", "faux", "0")
  match(tolower(trimws(x)), words) <= 5
}

# `merged` leads from a spelling to its level. A level that the tree never saw goes last.
as_levels <- function(x, levels = NULL, merged = NULL, ordered = FALSE) {
  x <- if (is.numeric(x)) ifelse(is.na(x), NA, sprintf("%.15g", x)) else as.character(x)
  x <- ifelse(x %in% names(merged), merged[x], x)
  x <- ifelse(x %in% levels, x, trimws(x, whitespace = "[\\h\\v]"))
  meaning <- function(x) {
    x <- sub("^(true|false)$", "\\U\\1", sub(" 00:00:00$", "", x), ignore.case = TRUE, perl = TRUE)
    ifelse(is.na(plain_number(x)) | grepl("^-?\\d{16,}$", x), x, sprintf("%.15g", plain_number(x)))
  }
  coded <- match(meaning(x), meaning(levels), incomparables = NA)
  x <- ifelse(x %in% levels | is.na(coded), x, c(levels, NA)[coded])
  factor(x, union(levels, sort(setdiff(x, ""))), ordered = ordered)
}

# Dates and times, where `order` is that of day, month and year.
as_time <- function(x, order = "ymd") {
  if (is.numeric(x)) return(.POSIXct(x, "UTC"))
  x <- tolower(narrow(if (inherits(x, "POSIXt")) format(x, "%F %H:%M:%OS6") else x))
  months <- c("jan", "f.[bv]", "m.r", "a[pv]r", "ma[iy]", "jui?n", "jui?l", "a[uo]", "sep",
              "o[ck]t", "nov", "d.[cz]")
  eras <- c("^(\u4ee4\u548c|r)" = 2018, "^(\u5e73\u6210|h)" = 1988, "^(\u662d\u548c|s)" = 1925)
  seconds <- function(text) {
    text <- sub("\u5143", "1", text)
    found <- regmatches(text, gregexpr("(?<=:\\d\\d:)\\d\\d\\.\\d+|\\d+", text, perl = TRUE))[[1]]
    month <- which(vapply(months, grepl, NA, text))
    era <- if (length(month)) NULL else eras[vapply(names(eras), grepl, NA, text)]
    if (length(month)) found <- append(found, month[1], 1)
    if (length(found) < 3) return(NA_real_)
    if (length(month)) order <- "dmy"
    else if (length(era) || nchar(found[1]) == 4 || grepl("\u5e74", text)) order <- "ymd"
    day <- as.numeric(found)[match(c("y", "m", "d"), strsplit(order, "")[[1]])]
    day[1] <- day[1] + c(era, if (day[1] < 69) 2000, if (day[1] < 100) 1900, 0)[1]
    clock <- c(as.numeric(found[-(1:3)]), 0, 0, 0)[1:3] * c(1, 1, grepl(":..:", text))
    if (grepl("[ap]m", text)) clock[1] <- clock[1] %% 12 + 12 * grepl("pm", text)
    as.numeric(ISOdate(day[1], day[2], day[3], 0)) + sum(clock * c(3600, 60, 1))
  }
  .POSIXct(unname(vapply(unique(x), seconds, 0))[match(x, unique(x))], "UTC")
}

# Durations in days, from a column of R's, from text, or from a sheet, whose days start in 1900.
as_days <- function(x) {
  if (inherits(x, "difftime")) return(as.numeric(x, units = "days"))
  x <- trimws(x)
  dated <- grepl("^\\d{4}-", x)
  days <- number_or_days(replace(sub("^-(\\d+:)", "\\1", x), dated, NA))
  serial <- as.numeric(as_time(x[dated])) / 86400 + 25569
  replace(days * ifelse(grepl("^-\\d+:", x), -1, 1), dated, serial - (serial < 61))
}

# Each row's node, and whether that is `node` or below it.
node_of <- function(fit, rows) {
  fit$frame$yval <- as.numeric(rownames(fit$frame))
  unname(predict(fit, rows, type = "vector"))
}

is_within <- function(numbers, node) {
  numbers %/% 2^pmax(floor(log2(numbers)) - floor(log2(node)), 0) == node
}

# Nelson and Aalen's cumulative hazard at each row's time, in at most `most` steps, and scaled to
# keep the total exposure.
cumulative_hazard <- function(rows, most, least) {
  times <- sort(unique(rows$base))
  place <- match(rows$base, times)
  events <- rowsum(rows$weight * rows$value, place)[, 1]
  hazard <- cumsum(events / rev(cumsum(rev(rowsum(rows$weight, place)))))[place]
  starts <- times[events > 0]
  if (length(starts) > most) starts <- starts[((1:most - 1) * length(starts)) %/% most + 1]
  step <- findInterval(rows$base, starts)
  level <- ave(rows$weight * hazard, step, FUN = sum) / ave(rows$weight, step, FUN = sum)
  pmax(level, least) * sum(rows$weight * rows$base) / sum(rows$weight * hazard)
}

wilson <- function(events, size, level) {
  suppressWarnings(prop.test(min(events, size), size, conf.level = level, correct = FALSE))$conf.int
}

# The family's interval for a mean, whose variance is `variance` times the family's own. That is
# `pooled` from all rows, unless what the segment's own rows have `shown` is plainly less.
own_interval <- function(mean, family, kind, pooled, shown, events, is_told, df, level) {
  plausible <- 1 + (if (kind == "amount") 200 else 20) / max(events, 1)
  faded <- max((plausible * shown)^2 / pooled, shown)
  size <- 1 / (if (is_told) min(faded, pooled, na.rm = TRUE) else pooled)
  tails <- c(1 - level, 1 + level) / 2
  if (!is.finite(size)) return(rep(if (is.na(size)) NA else mean, 2))
  switch(family$family,
    binomial = wilson(mean * size, size, level),
    poisson = qgamma(tails, mean * size + 0:1) / size,
    Gamma = mean * size / qgamma(rev(tails), size),
    gaussian = mean + qt(tails, df) / sqrt(size))
}

# The pooled two-proportion test, as z and p, and Wilson's interval.
proportion_test <- function(rows, inside, correct, exact, level) {
  events <- c(sum(rows$value[inside]), sum(rows$value[!inside]))
  sizes <- c(sum(inside), sum(!inside))
  limits <- wilson(events[1], sizes[1], level)
  if (all(inside)) return(c(NA, NA, limits))
  test <- suppressWarnings(prop.test(events, sizes, correct = correct))
  p <- if (exact) fisher.test(cbind(events, sizes - events))$p.value else test$p.value
  unname(c(sign(-diff(events / sizes)) * sqrt(test$statistic), p, limits))
}

# The signed root of the likelihood ratio, scaled by the larger of two estimates of the variance
# of the difference: the sandwich, and one that pools the dispersion of both sides. A side with
# few rows or clusters limits the degrees of freedom. An `absolute` test is of the segment's own
# mean against 1. Summarised counts have a `fixed` dispersion. Gives z, p and the mean's interval.
robust_test <- function(rows, inside, family, kind, power, weighted, absolute, exact, level, fixed = 0) {
  sides <- function(x) c(sum(x[inside]), sum(x[!inside]))
  side <- 2 - inside
  y <- rows$weight * rows$value
  e <- rows$weight * rows$base
  base <- sides(e)
  means <- ifelse(base > 0, sides(y) / base, 0)
  ratio <- sum(family$dev.resids(means, rep(sum(y) / sum(e), 2), base))
  varies <- family$variance(means) > 1e-24
  residual <- (y - means[side] * e) * ifelse(varies, family$variance(means)^-0.5, 0)[side]
  spread <- sides(rows$weight^2 * rows$base^power)
  df <- nrow(rows) - 2
  dispersion <- sum(residual^2) / sum(spread * varies) * nrow(rows) / df
  if (kind != "amount") {
    dispersion <- if (df > 0 && isTRUE(dispersion > 0)) max(dispersion, kind == "frequency") else 1
    if (df <= 0) df <- Inf
  }
  if (fixed) dispersion <- fixed
  independent <- sum(spread / base^2)
  pooled <- dispersion * independent
  sizes <- sides(e^2)
  influence <- c(1, -1)[side] / base[side]
  sandwich <- sum((residual * influence)^2)
  own <- c(sum(residual[inside]^2), dispersion * spread[1])
  events <- sum(if (kind == "amount") rows$value[inside] != 0 else rows$value[inside])
  if (kind == "binary") events <- min(events, sum(inside) - events)
  if (!is.null(rows$cluster)) {
    squares <- function(x) sum(rowsum(x, rows$cluster)^2)
    pairs <- function(x) squares(x) - sum(x^2)
    covariance <- if (anyDuplicated(rows$cluster)) max(pairs(residual), 0) / pairs(e) else 0
    pooled <- pooled + covariance * pairs(e * influence)
    sandwich <- squares(residual * influence)
    own <- c(squares(residual * inside), own[2] + covariance * pairs(e * inside))
    events <- min(events, length(unique(rows$cluster[inside])))
    sizes <- c(squares(e * inside), squares(e * !inside))
    df <- length(unique(rows$cluster)) - 2
  }
  own <- (if (fixed) own[c(2, 2)] else own) / base[1]^2
  known <- if (kind == "amount") 0 else spread[1] / base[1]^2
  own_df <- min(df, base[1]^2 / sizes[1] / (if (known) max(1 - known / max(own), 0) else 1)^2)
  if (fixed) own_df <- Inf
  is_told <- if (kind == "amount") events >= 5 else sum(inside) > 1
  limits <- own_interval(means[1], family, kind, max(own), max(own[1], known), events, is_told,
                         own_df, level)
  if (all(inside) && !absolute) return(c(NA, NA, limits))
  variance <- if (fixed) pooled else max(sandwich, pooled)
  unknown <- if (kind == "amount") 1 else max(1 - independent / variance, 0)
  df <- if (fixed) Inf else min(df, 1 / max(sizes / base^2) / unknown^2)
  z <- sign(-diff(means)) * sqrt(max(ratio, 0) * sum(1 / base) / variance)
  if (absolute) {
    z <- sign(means[1] - 1) * sqrt(abs(family$dev.resids(means[1], 1, 1)) / max(own))
    df <- own_df
  }
  if (kind == "amount" && family$family != "gaussian" && !(absolute && isTRUE(z <= 0))) {
    # However large they are, k amounts all land in a small side with probability share^k.
    high <- 2 - isTRUE(z > 0)
    k <- (sides(y)^2 / sides(y^2))[high]
    share <- base[high] / sum(base)
    if (isTRUE(share <= 0.5 && k <= sum(side == high) / 2)) {
      z <- sign(z) * min(abs(z), -qnorm(k * log(share) - log(2), log.p = TRUE))
    }
  }
  if (kind == "amount") {
    # Where the side with the long tail is the lower, it may just lack its largest amounts.
    counted <- inside | !absolute
    terms <- ((y - means[side] * e) * influence)[counted]
    gap <- means[1] - if (absolute) 1 else means[2]
    design <- (if (absolute) max(own) else variance) / sum((residual * influence)[counted]^2)
    design <- if (is.null(rows$cluster)) 1 else max(design, 1)
    t <- max(abs(gap) / sqrt(sum(terms^2) * design), abs(z))
    amounts <- sides(rows$value != 0)[2 - isTRUE(gap < 0)]
    growth <- (2 + 200 / max(amounts, 1)) * max(-gap * sum(terms^3) / sum(terms^2)^2, 0)
    z <- sign(z) * min(abs(z), t / sqrt(1 + growth), Inf, na.rm = TRUE)
    # A small side lacks m large amounts, which would make up its shortfall, with chance exp(-m).
    centred <- y - e * sum(y) / sum(e)
    lower <- if (isTRUE(gap < 0)) base[1] else if (absolute) Inf else base[2]
    lacking <- abs(gap) * lower * sum(centred^2) / sum(centred^3)
    if (isTRUE(lacking > 0 && 2 * lower <= sum(base))) {
      z <- sign(z) * min(abs(z), -qnorm(-lacking - log(2), log.p = TRUE))
    }
  }
  if (!exact) return(c(z, if (isTRUE(df > 0)) 2 * pt(-abs(z), df) else NA, limits))
  # With few events, twice the smaller tail of poisson.test, which here takes fractions too.
  if (absolute) {
    counts <- c(sides(y)[1], base[1]) / (if (weighted) max(own) * base[1] else 1)
    tails <- c(pgamma(counts[2], counts[1]), pgamma(counts[2], counts[1] + 1, lower.tail = FALSE))
    return(c(z, min(2 * tails, 1), limits))
  }
  counts <- if (family$family == "binomial" && sum(y) > sum(e) / 2) base - sides(y) else sides(y)
  if (weighted) counts <- counts * sum(1 / base) / variance
  tails <- ifelse(counts > 0, pbeta(base / sum(base), counts, rev(counts) + 1), 1)
  c(z, min(2 * tails, 1), limits)
}

# A row for each figure, with stattree's value beside R's.
side_by_side <- function(ours, theirs) {
  do.call(rbind, lapply(colnames(theirs), function(figure) {
    a <- ours[[figure]]
    b <- theirs[, figure]
    floor <- if (figure == "p_classic") 1e-300 else if (figure == "statistic") 1e-6 else 1e-12
    close <- a == b | abs(a - b) <= 1e-7 * pmin(abs(a), abs(b)) + floor
    data.frame(node = ours$node, figure, stattree = a, R = b,
               agrees = ifelse(is.na(a) | is.na(b), is.na(a) & is.na(b), close))
  }))
}
