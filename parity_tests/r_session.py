"""One live R session: `evaluate(code, **inputs)` takes and returns plain Python.

| Python in | R | Python out |
|---|---|---|
| scalar, list of scalars, 1-d array, Series | vector | list, even at length 1; names dropped |
| None or NaN among values | NA | None (R's own NaN and Inf stay floats) |
| None | NULL | None |
| dict | named list | dict |
| list that holds containers | list | list |
| 2-d array | matrix | nested rows |
| DataFrame (text stays character) | data.frame | dict of columns |
| Categorical | factor, ordered or not | labels |
| dates | Date or POSIXct | ISO text |
| bytes | raw | bytes |

Each call gets a fresh environment, English collation and `set.seed(1)`. Warnings and messages are
muffled, and options are restored afterwards. An R error raises `RError`.
"""

import functools

import numpy as np

from parity_tests.r_values import NA_INTEGER, describe

PACKAGES = (
    "rpart",
    "caret",
    "e1071",
    "pROC",
    "survival",
    "sandwich",
    "butcher",
    "mlr3",
    "rsample",
    "workflows",
)

_NA_REAL_BITS = 0x7FF00000000007A2
_HELPERS = """
if (!l10n_info()[["UTF-8"]]) Sys.setlocale("LC_CTYPE", "C.UTF-8")
Sys.setenv(LANGUAGE = "en")
plain <- function(x) {
  if (is.factor(x) || inherits(x, c("Date", "POSIXt", "numeric_version"))) x <- as.character(x)
  if (is.language(x)) x <- deparse1(x)
  if (is.character(x)) return(enc2utf8(x))
  if (is.atomic(x)) return(x)
  if (is.list(x)) lapply(unclass(x), plain)
}
list(
  dress = function(x, attributes) { attributes(x) <- attributes; x },
  run = function(code, inputs) {
    if (capabilities("ICU")) icuSetCollate(locale = "en_US")
    else Sys.setlocale("LC_COLLATE", "en_US.UTF-8")
    saved <- options()
    on.exit(options(saved))
    set.seed(1)
    scope <- list2env(inputs, parent = globalenv())
    tryCatch(
      list(value = plain(suppressMessages(suppressWarnings(
        eval(parse(text = code, keep.source = FALSE, encoding = "UTF-8"), scope)
      )))),
      error = function(e) list(error = enc2utf8(conditionMessage(e)))
    )
  }
)
"""


class RError(Exception):
    """R stopped with this message."""


def evaluate(code, /, **inputs):
    """The value of the last expression of `code`, with `inputs` as R variables."""
    answer = _to_python(_helpers()["run"](code, _to_r(describe(inputs))))
    if "error" in answer:
        raise RError(answer["error"][0])
    return answer["value"]


@functools.cache
def why_unavailable():
    """What stops R from running here, or None."""
    try:
        absent = evaluate(
            "Filter(function(name) !nzchar(system.file(package = name)), wanted)", wanted=PACKAGES
        )
    except Exception as error:  # rpy2 fails in many ways when R is absent or too old
        return f"rpy2 could not start R: {error}"
    return f"R lacks {', '.join(absent)}" if absent else None


def versions():
    return evaluate('paste0("R ", getRversion(), ", rpart ", packageVersion("rpart"))')[0]


@functools.cache
def _rinterface():
    from rpy2 import rinterface

    rinterface.initr()
    return rinterface


@functools.cache
def _helpers():
    helpers = _rinterface().evalr(f"local({{{_HELPERS}}})")
    return dict(zip(helpers.names, helpers, strict=True))


def _to_r(value):
    bare = _bare_vector(value.kind, value.data)
    if not value.attributes:
        return bare
    attributes = _bare_vector("list", value.attributes.values())
    attributes.names = _rinterface().StrSexpVector(list(value.attributes))
    return _helpers()["dress"](bare, attributes)


def _bare_vector(kind, data):
    ri = _rinterface()
    if kind == "null":
        return ri.NULL
    if kind == "list":
        return ri.ListSexpVector([_to_r(item) for item in data])
    if kind == "character":
        labels, codes = data
        return ri.baseenv["["](ri.StrSexpVector(labels), _bare_vector("integer", codes))
    if kind == "logical":
        return ri.baseenv["as.logical"](_bare_vector("integer", data))
    if kind == "raw":
        return ri.ByteSexpVector.from_memoryview(memoryview(bytearray(data)))
    if kind == "integer":
        return ri.IntSexpVector.from_memoryview(memoryview(data))
    doubles = np.array(data)
    doubles.view(np.uint64)[np.isnan(doubles)] = _NA_REAL_BITS
    return ri.FloatSexpVector.from_memoryview(memoryview(doubles))


def _to_python(value):
    ri = _rinterface()
    kind = value.typeof.name
    if kind == "NILSXP":
        return None
    if kind == "RAWSXP":
        return bytes(_numbers(ri.baseenv["as.integer"](value), "INTSXP").tolist())
    attributes = set(value.list_attrs())
    if kind == "VECSXP":
        items = [_to_python(item) for item in value]
        if "names" not in attributes:
            return items
        names = list(value.do_slot("names"))
        if len(set(names)) < len(names):
            return items
        return dict(zip(names, items, strict=True))
    if kind == "STRSXP":
        cells = np.array([None if text is ri.NA_Character else text for text in value], object)
    else:
        cells = _numbers(value, kind)
    if "dim" in attributes:
        cells = cells.reshape(tuple(value.do_slot("dim")), order="F")
    return cells.tolist()


def _numbers(value, kind):
    if len(value) == 0:
        return np.empty(0, object)
    # rpy2's memoryview() loses a reference to None on each call, which ends in a crash.
    numbers = np.array(value).ravel(order="F")
    if kind == "REALSXP":
        # R tells NA from NaN by the low word alone.
        gaps = np.isnan(numbers) & (numbers.view(np.uint64) & 0xFFFFFFFF == 1954)
    else:
        gaps = numbers == NA_INTEGER
    cells = (numbers.astype(bool) if kind == "LGLSXP" else numbers).astype(object)
    cells[gaps] = None
    return cells
