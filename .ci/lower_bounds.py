"""Print pip constraints that hold each dependency at its lower bound in pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["pdf"], *extras["spark"], *extras["sql"]):
    if ">=" not in requirement:
        raise SystemExit(f"{requirement} has no lower bound in pyproject.toml.")
    print(requirement.replace(">=", "=="))
