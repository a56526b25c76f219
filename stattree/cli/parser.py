"""The commands and their options. Nothing here loads a numerical library."""

import argparse
import difflib
from collections.abc import Sequence
from typing import Any, NoReturn

from stattree.cli import flags
from stattree.version import __version__

_DATA = "a CSV, Excel, Parquet or R data file; - is standard input"
_FORMULA = 'an R formula, such as "lapse ~ ."'
_NAME = "which model, where the file holds several"
_FORMATS = ".html, .xlsx, .docx, .pdf, .tex, .md, .csv or .json"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would change its meaning when a flag is added.
        super().__init__(allow_abbrev=False, **settings)

    def parse_known_args(  # type: ignore[override]
        self, args: Sequence[str] | None = None, namespace: Any = None
    ) -> tuple[argparse.Namespace, list[str]]:
        """Name an unknown option first: a misspelt one is why a required one is missing."""
        known = list(self._option_string_actions)
        for word in args or ():
            if word == "--" or (self._subparsers and not word.startswith("-")):
                break
            name = word.partition("=")[0]
            if name.startswith("--") and " " not in name and name not in known:
                close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
                self.error(
                    f"unknown option {name}" + f". Did you mean {''.join(close)}?" * len(close)
                )
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"stattree: error: {message}\nSee `{self.prog} --help`.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="stattree",
        description="Find segments with a decision tree, and test each against the rest.",
        epilog="Exit status: 0 done, 1 a cross-check disagrees, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"stattree {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("demo", "run a worked example, with no file needed", _demo),
        ("report", "find the segments, test each against the rest, and write the report", _report),
        ("tables", "tabulate the outcome by each factor and pair, with tests and charts", _tables),
        ("classes", "band a number, or group levels, into tariff classes", _classes),
        ("review", "find where a tariff is wrong, what to change and what that gains", _review),
        ("fit", "fit rpart's tree and print it as R does", _fit),
        ("crosscheck", "check an R model or report against its data", _crosscheck),
        ("compare", "set the tree beside other models", _compare),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        add_options(commands.add_parser(name, help=summary, description=description))
    return parser


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=("credit", "renewal", "tariff", "iris"))
    _add_report(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA (--formula F | --model FILE | --rules RULE) [options]"
    parser.add_argument("data", metavar="DATA", help=f"{_DATA}; or a Parquet folder or pattern")
    parser.add_argument("--formula", metavar="F", help=_FORMULA)
    parser.add_argument("--model", metavar="FILE", help="test this tree: .rds, .RData or .json")
    parser.add_argument("--name", help=_NAME)
    parser.add_argument(
        "--rules",
        metavar="RULE",
        nargs="+",
        action="extend",
        help="test segments stated beforehand: conditions, or a column of groups",
    )
    parser.add_argument("--response", metavar="COLUMN", help="the outcome, for --rules or --model")
    parser.add_argument(
        "--verify-with-r", action="store_true", help="repeat the work in R, and compare"
    )
    _add_report(parser, ", or .R for the R script")
    flags.add(parser, "outcome", flags.ROLES)
    flags.add(parser, "tests", flags.SAMPLING | flags.TESTING | flags.SEARCH)
    flags.add(
        parser, "tree (chosen for you; --method fits as rpart does)", flags.RPART | flags.PARMS
    )
    flags.add(parser, "reading", flags.READING)


def _tables(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --formula F [options]"
    parser.add_argument("data", metavar="DATA", help=f"{_DATA}; or a Parquet folder or pattern")
    example = 'the tables, such as "claims ~ age + region + age:use"'
    parser.add_argument("--formula", metavar="F", required=True, help=example)
    parser.add_argument(
        "--verify-with-r", action="store_true", help="repeat the work in R, and compare"
    )
    _add_report(parser, ", or .R for the R script")
    flags.add(parser, "outcome and tables", flags.ROLES | flags.TABLES)
    flags.add(parser, "tests", flags.TESTING)
    flags.add(parser, "reading", flags.READING)


def _classes(parser: argparse.ArgumentParser) -> None:
    _add_data_and_formula(parser)
    _add_report(parser, ", or .R for the R script")
    flags.add(parser, "classes", flags.CLASSES | flags.SQL)
    flags.add(parser, "outcome", flags.ROLES)
    flags.add(parser, "tests", flags.SEARCH_TESTS)
    flags.add(parser, "reading", flags.READING)


def _review(parser: argparse.ArgumentParser) -> None:
    _add_data_and_formula(parser)
    _add_report(parser, ", or .R for the R script")
    flags.add(parser, "review", flags.REVIEW | flags.SQL)
    flags.add(parser, "outcome", {k: v for k, v in flags.ROLES.items() if k != "against"})
    flags.add(parser, "tests", flags.SEARCH_TESTS)
    flags.add(parser, "reading", flags.READING)


def _fit(parser: argparse.ArgumentParser) -> None:
    _add_data_and_formula(parser)
    parser.add_argument("--prune", metavar="CP|min|1se", help="prune at a cp, or by xerror")
    parser.add_argument("--printcp", action="store_true", help="also print the cp table")
    parser.add_argument("--summary", action="store_true", help="also print R's summary")
    _add_out(parser, "save the tree as .json")
    flags.add(parser, "rpart", flags.WEIGHTS | flags.RPART | flags.PARMS | flags.SEED)
    flags.add(parser, "reading", flags.READING)


def _crosscheck(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="an .rds, .RData or .json file, the text of print(fit), or a significance table",
    )
    parser.add_argument("data", metavar="DATA", nargs="?", help=f"{_DATA} (default: in MODEL)")
    parser.add_argument("--name", help="which model in the file, or which sheet holds the table")
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 on a fault in the analysis too"
    )
    _add_report(parser)
    flags.add(parser, "the analysis in R", flags.R_FIT)
    flags.add(parser, "tests of its nodes", flags.ALPHA | flags.SEARCH)
    flags.add(parser, "reading", flags.READING)


def _compare(parser: argparse.ArgumentParser) -> None:
    _add_data_and_formula(parser)
    _add_report(parser)
    flags.add(parser, "outcome", flags.OUTCOME)
    flags.add(parser, "comparison", flags.RIVALS | flags.SAMPLING | flags.ALPHA)
    flags.add(parser, "tree", flags.CONTROLS)
    flags.add(parser, "reading", flags.READING)


def _add_data_and_formula(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --formula F [options]"
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--formula", metavar="F", required=True, help=_FORMULA)


def _add_report(parser: argparse.ArgumentParser, more: str = "") -> None:
    _add_out(parser, f"write the report as {_FORMATS}{more}; may be repeated")
    flags.add(parser, "front page", flags.FRONT_PAGE)


def _add_out(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--out", metavar="FILE", action="append", default=[], help=help)
