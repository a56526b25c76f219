"""Options and fixtures that every test folder shares."""

import os

import pytest


def pytest_addoption(parser):
    group = parser.getgroup("parity", "comparison with R")
    group.addoption("--record", action="store_true", help="ask live R and record its answers")
    group.addoption("--replay", action="store_true", help="use recorded answers even if R is here")
    group.addoption("--require-r", action="store_true", help="fail if R is missing")


def pytest_configure(config):
    config.addinivalue_line("markers", "live_r: needs live R, so is skipped on replay")
    if config.getoption("replay") and (config.getoption("record") or config.getoption("require_r")):
        raise pytest.UsageError("--replay cannot be combined with --record or --require-r.")


@pytest.fixture(scope="session")
def tools_required():
    return os.environ.get("STATTREE_REQUIRE_TOOLS") == "1"


@pytest.fixture(scope="session")
def needs_tool(tools_required):
    """`needs_tool("Java", shutil.which("java"))` skips without the program, or fails in CI."""

    def check(name, found):
        if found:
            return found
        if tools_required:
            pytest.fail(f"{name} is missing, and STATTREE_REQUIRE_TOOLS=1.", pytrace=False)
        pytest.skip(f"needs {name}")

    return check
