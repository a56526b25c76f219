"""R's files, R's reading of CSV, and the public data sets."""

import gzip
import io

import pandas as pd
import pytest

import stattree as st
from stattree.data.files.r_files import read_r_file, to_expression, to_frame
from stattree.data.formulas.syntax import r_source
from stattree.data.vectors import TEXT
from stattree.errors import DataError

TABLE = """
table <- data.frame(
  band = factor(c("low", NA, "high"), c("low", "mid", "high"), ordered = TRUE),
  town = c("東京", NA, iconv("Zürich", "UTF-8", "latin1")),
  code = as.character(c(100000L, 2L, 3L)),
  count = c(1L, NA, 3L), id = 1:3, cost = c(0.1, NA, -1e300), flag = c(TRUE, NA, FALSE),
  day = as.Date(c("2024-01-31", NA, "1960-02-01")),
  time = as.POSIXct(c("2024-01-31 08:30:00", NA, "2024-02-01 23:00:00"), tz = "UTC")
)
names(table)[2] <- "地域"
"""
EXPECTED = pd.DataFrame(
    {
        "band": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
        "地域": ["東京", None, "Zürich"],
        "code": ["100000", "2", "3"],
        "count": pd.array([1, None, 3]),
        "id": [1, 2, 3],
        "cost": [0.1, None, -1e300],
        "flag": pd.array([True, None, False]),
        "day": pd.to_datetime(["2024-01-31", None, "1960-02-01"]),
        "time": pd.to_datetime(["2024-01-31 08:30:00", None, "2024-02-01 23:00:00"]),
    }
).astype({"地域": TEXT, "code": TEXT, "day": "datetime64[us]", "time": "datetime64[us]"})


def saved(r, code):
    return r.varying(f"path <- tempfile()\n{code}\nreadBin(path, 'raw', file.size(path))")


@pytest.mark.parametrize(
    "call",
    [
        "saveRDS(table, path)",
        "saveRDS(table, path, version = 2, compress = 'xz')",
        "saveRDS(table, path, ascii = TRUE)",
        "writeBin(serialize(table, NULL, xdr = FALSE), path)",
        "other <- 1; save(other, table, file = path, compress = 'bzip2')",
    ],
)
def test_a_saved_data_frame(r, call):
    found = st.read_table(io.BytesIO(saved(r, TABLE + call)))
    pd.testing.assert_frame_equal(found, EXPECTED, check_exact=True)


def test_a_workspace_with_two_tables_asks_which(r):
    content = saved(r, "a <- data.frame(x = 1); b <- data.frame(x = 2); save(a, b, file = path)")
    with pytest.raises(DataError, match=r"'a', 'b'.*--sheet a"):
        st.read_table(io.BytesIO(content))
    assert st.read_table(io.BytesIO(content), sheet="b")["x"].tolist() == [2]


def test_code_and_environments_are_passed_over(r):
    content = saved(
        r,
        """
        make <- function(unforced, ...) {
          bytes <- as.raw(1:3); z <- 1i; builtin <- sum; pointer <- new("externalptr")
          places <- list(.BaseNamespaceEnv, asNamespace("stats"), emptyenv())
          compiled <- compiler::cmpfun(function(x) { for (i in 1:3) x <- x + i; x })
          list(f = compiled, call = quote(fit(log(x), cp = 0.1, on = TRUE)), last = c(a = 2))
        }
        environment(make) <- globalenv()
        saveRDS(local(make(a + b, 3), list2env(list(make = make), parent = globalenv())), path)
        """,
    )
    found = read_r_file(io.BytesIO(content))[""]
    assert found.get("f").type == "skipped"
    assert r_source(to_expression(found.get("call"))) == "fit(log(x), cp = 0.1, on = TRUE)"
    assert (found.get("last").names, found.get("last").value.tolist()) == (["a"], [2])


def test_text_in_the_native_encoding_of_an_old_japanese_r(r):
    code = """
    levels <- iconv(c("軽自動車", "普通乗用車", "小型乗用車"), "UTF-8", "CP932")
    saveRDS(data.frame(x = levels), path, version = 2)
    """
    table = to_frame(read_r_file(io.BytesIO(saved(r, code)))[""])
    assert table["x"].tolist() == ["軽自動車", "普通乗用車", "小型乗用車"]


def test_a_file_cut_anywhere_is_refused(r):
    content = gzip.decompress(saved(r, TABLE + "saveRDS(table, path)"))
    for length in range(1, len(content), 3):
        with pytest.raises(DataError):
            read_r_file(io.BytesIO(content[:length]))


def test_exact_levels_reads_as_read_csv_does(r):
    text = "a,b,c,d\nYes,1.5,T,None\nyes , ,F,N/A\n,NA,T,NA\nYES,2,F,null\n"
    found = st.read_table(io.StringIO(text), exact_levels=True)
    columns = found.astype(object).where(found.notna(), None).to_dict("list")
    assert columns == r("read.csv(text = text)", text=text)


def test_an_r_model_routes_zoned_times_and_labelled_codes_as_r_does(r, tmp_path):
    code = """
    book <- data.frame(start = as.POSIXct("2024-04-01", tz = "Asia/Tokyo") + 3600 * 0:59)
    book$cover <- structure(rep(1:3, 20), labels = c(a = 1, b = 2, c = 3), class = "labelled")
    book$y <- (0:59 >= 24) + 2 * (rep(1:3, 20) == 3)
    plain <- transform(book, cover = as.vector(unclass(cover)))
    fit <- rpart::rpart(y ~ ., plain, minsplit = 4)
    stopifnot(all.equal(unname(predict(fit)), book$y))
    save(book, fit, file = path)
    """
    (path := tmp_path / "both.RData").write_bytes(saved(r, code))
    assert list(st.read_rpart(path).predict(path)) == st.read_table(path)["y"].tolist()
    assert st.crosscheck(path, path, simulations=39).agrees
    assert st.rule_tests("start >= 2024-04-02", path, response="y").table["n"][1] == 36


def test_iris_is_the_one_in_r(r):
    assert st.datasets.iris().to_dict("list") == r("iris")


def test_german_credit_is_the_one_in_caret(r):
    expected = r(
        """
        data(GermanCredit, package = "caret", envir = environment())
        with(GermanCredit, list(Amount, paste0(Class, "Loan"), Housing.Own == 1))
        """
    )
    credit = st.datasets.german_credit()
    assert credit.shape == (1000, 21)
    assert credit["Good.Loan"].cat.categories.tolist() == ["BadLoan", "GoodLoan"]
    found = (credit["Credit.amount"], credit["Good.Loan"], credit["Housing"] == "own")
    assert [column.tolist() for column in found] == expected
