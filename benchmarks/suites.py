"""The suites by name, and the command-line options that choose among their problems."""

from argparse import ArgumentParser, Namespace

from benchmarks.pools import POOLS, Pool
from benchmarks.problems import FIRST, Problem
from benchmarks.second_suite import SECOND

SUITES: dict[str, dict] = {"first": FIRST, "second": SECOND, "pools": POOLS}
ALL: dict[str, Problem | Pool] = FIRST | SECOND | POOLS


def add_choices(parser: ArgumentParser, suite: str = "all") -> None:
    parser.add_argument("--suite", choices=[*SUITES, "all"], default=suite)
    parser.add_argument("--problems", nargs="+", choices=ALL, metavar="NAME", help="instead of a suite")


def chosen(options: Namespace) -> list[str]:
    return options.problems or list(SUITES.get(options.suite, ALL))
