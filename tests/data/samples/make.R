# Writes the synthetic samples in this folder, which need packages that the tests do not.
book <- data.frame(age = c(30, 41, NA, 58), zone = c("coast", "hill", "coast", "vale"),
                   start = as.Date("2024-01-30") + 0:3)
suppressWarnings(haven::write_sas(book, "book.sas7bdat"))
haven::write_xpt(book, "book.xpt")
haven::write_dta(book, "book.dta")
haven::write_sav(book, "book.sav")

path <- tempfile()
arrow::write_parquet(data.frame(n = c(1L, NA, 3L), x = c(0.5, 1.5, NA), word = c("a", NA, "c"),
                                band = factor(c("low", "high", "low"), c("low", "high"))), path)
saveRDS(arrow::read_parquet(path), "from_arrow.rds")

survey <- data.frame(
  cover = haven::labelled_spss(c(2, 1, 9, 2), c(Third = 1, Full = 2, Refused = 9), na_values = 9),
  age = haven::labelled_spss(c(30, 998, 41, 999), c(Unknown = 999), na_range = c(900, Inf)),
  sex = haven::labelled(c("m", "f", "f", "m"), c(Male = "m", Female = "f"))
)
saveRDS(survey, "survey.rds")
haven::write_sav(survey, "survey.sav")

saveRDS(data.frame(
  paid = bit64::as.integer64(c("3000000000", "-45000", "-1", NA)),
  key = bit64::as.integer64(c("1152921504606846977", "1152921504606846978", "-7", NA))
), "integer64.rds")

# More for the fuzzer to damage: other types of column, the text format, and two models.
types <- data.frame(id = 1:3, code = as.character(4:6), flag = c(TRUE, NA, FALSE),
                    at = as.POSIXct("2024-04-01", tz = "Asia/Tokyo") + 0:2, day = as.Date("2024-04-01"))
types$clock <- as.POSIXlt(types$at)
types$inner <- data.frame(a = 1:3, b = factor(c("x", "y", "x")))
types$both <- cbind(1:3, 4:6)
types$notes <- list(1, "a", NULL)
saveRDS(types, "types.rds")
saveRDS(types, "types_as_text.rds", ascii = TRUE)
saveRDS(rpart::rpart(Species ~ ., iris[seq(1, 150, 3), ]), "class_tree.rds")
saveRDS(rpart::rpart(cbind(wt, carb) ~ factor(cyl) + log(hp), mtcars, minsplit = 8), "rate_tree.rds")
