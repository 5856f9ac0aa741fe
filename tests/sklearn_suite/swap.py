"""A pytest plugin that runs scikit-learn's own tests on our classes. `make test-sklearn` uses it.

Each .toml file beside it names a family's test modules, and the tests that are expected to fail, with the reason. Any
other failure is an error, and so is an entry that no longer names a failing test.
"""

import pkgutil
import sys
import tomllib
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import sklearn

import fastml

FAMILIES = {path.stem: tomllib.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.toml"))}
# Patterns of "module::test[parameters]", in which only * is special.
EXPECTED = {
    pattern: entry["reason"]
    for family in FAMILIES.values()
    for entry in family.get("expected", [])
    for pattern in entry["tests"]
}
_OUTCOMES = pytest.StashKey()  # whether any test of each pattern has failed


def _patterns_of(name):
    names = name, name.partition("[")[0]
    return [pattern for pattern in EXPECTED if any(fnmatchcase(each, pattern.replace("[", "[[]")) for each in names)]


def pytest_addoption(parser):
    parser.addoption("--family", action="append", choices=FAMILIES, help="run only these families' modules")


def pytest_configure(config):
    """scikit-learn is imported whole first, so that its own estimators keep the classes that they are built on."""
    packages = {each.name for each in pkgutil.iter_modules(sklearn.__path__)} & set(sklearn.__all__)
    theirs = {name: import_module(f"sklearn.{name}") for name in packages - {"experimental", "externals"}}
    for package in theirs.keys() & fastml._PACKAGES:
        ours = getattr(fastml, package)
        for name in set(ours.__all__) & set(theirs[package].__all__) - {"kernels"}:
            for module in (sys.modules[getattr(theirs[package], name).__module__], theirs[package]):
                setattr(module, name, getattr(ours, name))
    if config.args_source != pytest.Config.ArgsSource.ARGS:
        families = config.getoption("family") or FAMILIES
        config.args = [str(Path(*sklearn.__path__, each)) for name in families for each in FAMILIES[name]["modules"]]


def pytest_runtest_setup():
    np.random.seed(0)  # noqa: NPY002, for the tests that give no random_state


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    report.nodeid = f"{item.path.stem}::{item.name}"
    patterns, outcomes = _patterns_of(report.nodeid), item.config.stash.setdefault(_OUTCOMES, {})
    for pattern in patterns if report.when == "call" or report.failed else ():
        outcomes[pattern] = outcomes.get(pattern, False) or report.failed
    if patterns and report.failed:
        report.outcome, report.wasxfail = "skipped", EXPECTED[patterns[0]]
    return report


def pytest_sessionfinish(session):
    stale = [pattern for pattern, failed in session.config.stash.get(_OUTCOMES, {}).items() if not failed]
    if stale and not session.config.option.keyword:
        print("\nThese are expected to fail, but pass:", *stale, sep="\n  ")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
