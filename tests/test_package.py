"""Importing, configuration, documentation, and what the package may take from scikit-learn."""

import ast
import doctest
import os
import re
import runpy
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from reference import printed_by, run_python
from threadpoolctl import threadpool_limits

import fastml

ROOT = Path(__file__).parent.parent
PACKAGES = (fastml, *(getattr(fastml, name) for name in fastml._PACKAGES))
PUBLIC = [getattr(package, name) for package in PACKAGES for name in package.__all__]

# None of these holds a learner.
SCIKIT_LEARN_MODULES = (
    "base",
    "callback",
    "ensemble.VotingClassifier",
    "exceptions",
    "frozen",
    "gaussian_process.kernels",
    "metrics",
    "model_selection",
    "multiclass",
    "pipeline",
    "utils",
)


def test_show_config_and_thread_limits(capsys):
    with threadpool_limits(1):
        fastml.show_config()
    shown = capsys.readouterr().out
    assert f"fastml: {fastml.__version__}\n" in shown
    assert re.search(r"threads: 1\b", shown)
    assert version("fastml-native") == fastml.__version__


def test_the_environment_caps_the_cpu_level_and_threads():
    shown = printed_by(
        "import fastml; fastml.show_config()", env=os.environ | {"FASTML_CPU": "baseline", "OMP_NUM_THREADS": "1"}
    )
    assert "CPU level: baseline" in shown
    assert re.search(r"threads: 1\b", shown)
    assert "must be one of" in run_python("import fastml", "-P", env=os.environ | {"FASTML_CPU": "mmx"}).stderr


def test_an_unbuilt_checkout_says_how_to_build():
    assert "make setup" in run_python("import fastml", "-S", "-E", cwd=ROOT).stderr


def test_ops_needs_numpy_alone():
    assert printed_by("import sys, fastml.ops; print({'scipy', 'sklearn'} & sys.modules.keys())") == "set()"


def test_denormals_survive_a_call():
    fastml.ops.matmul(np.ones((900, 900)), np.ones((900, 900)))
    assert np.float64(1e-300) * 1e-20 > 0


def test_no_learner_or_private_name_comes_from_scikit_learn():
    imported = []
    paths = [path for path in (ROOT / "fastml").rglob("*.py") if path.name != "_from_sklearn.py"]
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            imported += [".".join(filter(None, [getattr(node, "module", None), each.name])) for each in node.names]
    names = [name for name in imported if name.startswith("sklearn") and name != "sklearn.get_config"]
    assert len(names) > 20
    allowed = tuple(f"sklearn.{module}" for module in SCIKIT_LEARN_MODULES)
    assert [name for name in names if "._" in name or not name.startswith(allowed)] == []


@pytest.mark.parametrize(
    "item",
    [item for item in PUBLIC if getattr(item, "__module__", "").startswith("fastml") and ">>>" in item.__doc__],
    ids=lambda item: item.__name__,
)
def test_docstring_examples(item):
    example = doctest.DocTestParser().get_doctest(item.__doc__, {item.__name__: item}, item.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize(
    "page",
    [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if "```python" in page.read_text()],
    ids=lambda page: page.name,
)
def test_the_manuals_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize(
    ("name", "expected"),
    [("demo", "fastml: accuracy 0.99"), ("svr_c_and_gamma", "Best: {'C'"), ("mauna_loa", "72 months held out")],
)
def test_examples(name, expected, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
