"""R's recorded answers: one gzip JSON file a test module, holding each test's calls in order."""

import base64
import copy
import gzip
import hashlib
import json
import math
from pathlib import Path

import numpy as np

from parity_tests.r_session import RError
from parity_tests.r_values import describe
from stattree.files import write_whole

FOLDER = Path(__file__).parent / "recordings"


def question(code, inputs):
    """What identifies a call.

    Doubles may differ between machines in the last bit, and any rounding before a hash has edges.
    They are summed with uneven weights instead, and the sum is compared with a tolerance.
    """
    digest = hashlib.sha256(code.encode())
    doubles = [np.zeros(0)]

    def visit(value):
        digest.update(value.kind.encode())
        if value.kind == "list":
            for item in value.data:
                visit(item)
        elif value.kind == "double":
            finite = np.isfinite(value.data)
            doubles.append(value.data[finite])
            digest.update(finite.tobytes() + str(value.data[~finite].tolist()).encode())
        elif value.kind == "character":
            digest.update(json.dumps(value.data[0]).encode() + value.data[1].tobytes())
        elif value.kind != "null":
            digest.update(bytes(value.data))
        for name, attribute in value.attributes.items():
            digest.update(name.encode())
            visit(attribute)

    visit(describe(inputs))
    damped = np.arcsinh(np.concatenate(doubles))
    weights = 2 + np.cos(np.arange(len(damped)))
    return {
        "digest": digest.hexdigest()[:16],
        "sum": math.fsum(damped * weights),
        "slack": 1e-13 * math.fsum(np.abs(damped) + 1),
    }


def same_question(old, new):
    return old["digest"] == new["digest"] and abs(old["sum"] - new["sum"]) <= new["slack"]


def difference(old, new, path="answer"):
    """Where two answers first differ by more than rounding error, or None."""
    if isinstance(old, dict) and isinstance(new, dict) and list(old) == list(new):
        keys = old
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        keys = range(len(old))
    elif old == new or (isinstance(old, float) and isinstance(new, float) and _close(old, new)):
        return None
    else:
        return f"{path} was {old!r:.200} and is now {new!r:.200}"
    return next(filter(None, (difference(old[k], new[k], f"{path}[{k!r}]") for k in keys)), None)


def _close(old, new):
    both_nan = math.isnan(old) and math.isnan(new)
    return both_nan or math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)


class Recording:
    """One module's file. `tests` maps a test's name to its calls."""

    def __init__(self, path):
        self.path = path
        self._text = gzip.decompress(path.read_bytes()) if path.exists() else b"{}"
        content = json.loads(self._text, object_hook=_decode_bytes)
        self.versions = content.get("versions")
        self.tests = content.get("tests", {})

    def save(self):
        if not self.tests:
            self.path.unlink(missing_ok=True)
            return
        content = {"versions": self.versions, "tests": dict(sorted(self.tests.items()))}
        text = json.dumps(content, default=_encode_bytes, separators=(",", ":")).encode()
        if text != self._text:
            self.path.parent.mkdir(exist_ok=True)
            write_whole(self.path, gzip.compress(text, mtime=0))


def _encode_bytes(value):
    return {"$bytes": base64.b64encode(value).decode()}


def _decode_bytes(value):
    return base64.b64decode(value["$bytes"]) if "$bytes" in value else value


class StaleRecordingError(AssertionError):
    def __init__(self, reason):
        super().__init__(f"{reason}. Record R's answers again with: pytest --record")


class Conversation:
    """One test's calls to R: the `r` fixture. Without `evaluate` it replays `recorded`."""

    def __init__(self, recorded, evaluate=None):
        self.recorded = recorded
        self.calls = []
        self.live = evaluate is not None
        self._evaluate = evaluate
        self._stale = None

    def __call__(self, code, /, **inputs):
        return self._ask(code, inputs, varies=False)

    def varying(self, code, /, **inputs):
        """A call whose inputs or answer change from run to run, such as a saved file's bytes.

        Only its code is compared with the recording.
        """
        return self._ask(code, inputs, varies=True)

    def why_stale(self):
        if not self._stale and len(self.calls) != len(self.recorded):
            return f"The test calls R {len(self.calls)} times, its recording {len(self.recorded)}"
        return self._stale

    def _ask(self, code, inputs, varies):
        number = len(self.calls) + 1
        call = question(code, {} if varies else inputs)
        old = self.recorded[number - 1] if number <= len(self.recorded) else None
        stale = None
        if old is None:
            stale = f"Call {number} to R has no recording"
        elif not same_question(old, call):
            stale = f"Call {number} to R was recorded with other code or inputs"
        if self.live:
            call["answer"] = self._answer(code, inputs)
            if not (stale or varies) and (change := difference(old["answer"], call["answer"])):
                stale = f"Call {number} to R differs from its recording: {change}"
        elif stale:
            raise StaleRecordingError(stale)
        else:
            call = old
        self._stale = self._stale or stale
        self.calls.append(call)
        if "error" in call["answer"]:
            raise RError(call["answer"]["error"])
        # A copy, so that a test cannot alter what is recorded.
        return copy.deepcopy(call["answer"]["value"])

    def _answer(self, code, inputs):
        try:
            return {"value": self._evaluate(code, **inputs)}
        except RError as error:
            return {"error": str(error)}
