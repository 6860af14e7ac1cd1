"""Prints the lower bounds of pyproject.toml as constraints for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["dask"]:
    name, version = requirement.split(">=")
    print(f"{name.partition('[')[0]}=={version}")
