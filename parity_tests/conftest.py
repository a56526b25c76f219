"""The `r` fixture: live R through rpy2 where it is installed, else R's recorded answers.

    def test_mean(r):
        assert r("mean(x)", x=[1.0, 2.0]) == [1.5]

r_session.py lists the conversions, and has `RError`. `r.varying(code, **inputs)` is for a call
whose inputs or answer change between runs, such as a temporary path or a saved file's bytes.
`r.live` tells the mode. A test marked `@pytest.mark.live_r` is never recorded, and is skipped on
replay. Inputs must be seeded, and test ids the same on every machine.

| Command | Does |
|---|---|
| `pytest` | live if R is here, failing a test whose recording is missing or stale; else replays |
| `pytest --record [paths]` | records the chosen tests again, and drops those that are gone |
| `pytest --replay` | replays even if R is here |
| `pytest --require-r` | fails if R is missing, as STATTREE_REQUIRE_TOOLS=1 does |
"""

from collections import defaultdict
from pathlib import Path

import pytest

from parity_tests import r_session
from parity_tests.r_recordings import FOLDER, Conversation, Recording, StaleRecordingError

HERE = Path(__file__).parent
SUFFIX = ".json.gz"


class Run:
    """What one pytest run has asked of R."""

    def __init__(self):
        self.why_replay = None
        self.started = False
        self.recordings = {}
        self.collected = defaultdict(set)

    def recording(self, module):
        if module not in self.recordings:
            self.recordings[module] = Recording(FOLDER / f"{module}{SUFFIX}")
        return self.recordings[module]


RUN = Run()


def _name(item):
    return item.nodeid.partition("::")[2]


@pytest.fixture(scope="session")
def r_is_live(pytestconfig, tools_required):
    option = pytestconfig.getoption
    RUN.why_replay = "--replay was given" if option("replay") else r_session.why_unavailable()
    required = option("record") or option("require_r") or (tools_required and not option("replay"))
    if RUN.why_replay and required:
        pytest.fail(f"Live R is required, but {RUN.why_replay}", pytrace=False)
    RUN.started = True
    return not RUN.why_replay


@pytest.fixture(autouse=True)
def _skip_live_tests_on_replay(request):
    if request.node.get_closest_marker("live_r") and not request.getfixturevalue("r_is_live"):
        pytest.skip("needs live R")


@pytest.fixture
def r(request, r_is_live):
    recorded = RUN.recording(request.path.stem).tests.get(_name(request.node), [])
    return Conversation(recorded, r_session.evaluate if r_is_live else None)


def pytest_itemcollected(item):
    if "r" in item.fixturenames and not item.get_closest_marker("live_r"):
        RUN.collected[item.path.stem].add(_name(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Judge the recording after the test, so that a real disagreement with R is seen first."""
    conversation = item.funcargs.get("r")
    if conversation is None or item.get_closest_marker("live_r"):
        return (yield)
    record = item.config.getoption("record")
    try:
        result = yield
    finally:
        if record and conversation.why_stale():
            recording = RUN.recording(item.path.stem)
            recording.tests[_name(item)] = conversation.calls
            recording.versions = r_session.versions()
    if not record and (reason := conversation.why_stale()):
        raise StaleRecordingError(reason)
    return result


def pytest_sessionfinish(session):
    config = session.config
    if not (config.getoption("record") and RUN.started):
        return
    # Naming single tests, or --last-failed, hides a module's other tests from collection.
    whole_modules = not (any("::" in arg for arg in config.args) or config.getoption("lf", False))
    for module, recording in RUN.recordings.items():
        if whole_modules:
            for name in recording.tests.keys() - RUN.collected[module]:
                del recording.tests[name]
        recording.save()
    for path in FOLDER.glob(f"*{SUFFIX}"):
        if not any(HERE.rglob(path.name.replace(SUFFIX, ".py"))):
            path.unlink()


def pytest_terminal_summary(terminalreporter, config):
    if not RUN.started:
        return
    if RUN.why_replay:
        versions = sorted({file.versions for file in RUN.recordings.values() if file.versions})
        mode = f"REPLAYED answers recorded from {'; '.join(versions) or 'R'} ({RUN.why_replay})"
    else:
        action = "recorded" if config.getoption("record") else "checked against the recordings"
        mode = f"LIVE {r_session.versions()} through rpy2, {action}"
    terminalreporter.write_line(f"Parity with R: {mode}", bold=True)
