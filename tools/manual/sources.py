"""Gathers the manual's sources in a new folder: the README as the front page, docs/, their pictures and the API."""

import os
import re
import shutil
import sys
from importlib import import_module
from inspect import isclass, ismodule
from pathlib import Path

from matplotlib.figure import Figure

import fastml
from examples import gallery
from tools.manual import drawings

ROOT = Path(__file__).resolve().parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PICTURES = {draw.__name__: draw for draw in (*gallery.PICTURES, *drawings.PICTURES)}


def drawn(names, folder):
    """Markdown for these pictures side by side, under which go their docstrings."""
    pictures, path = [PICTURES[name] for name in names], folder / f"{'-'.join(names)}.png"
    figure = Figure((10 if names[1:] else 7, 3.8), layout="constrained")
    for draw, ax in zip(pictures, figure.subplots(1, len(names), squeeze=False).flat, strict=True):
        draw(ax)
    figure.savefig(path, dpi=110)
    caption = " ".join(draw.__doc__ for draw in pictures)
    return f"```{{figure}} {path.name}\n:alt: {caption}\n\n{caption}\n```"


def converted(page, folder):
    """A page's text for the folder. A comment such as `<!-- pictures: tree -->`, unseen elsewhere, becomes a figure."""

    def moved(link):
        target = (page.parent / link[1]).resolve()
        target = DOCS / "index.md" if target == README else target
        return "](" + os.path.relpath(target, DOCS if target.is_relative_to(DOCS) else folder)

    text = re.sub(r"\]\(([\w./-]+)(?=[#)])", moved, page.read_text())
    return re.sub(r"(?m)^<!-- pictures: (.+) -->", lambda comment: drawn(comment[1].split(), folder), text)


def contents(pages, options):
    return "\n".join(["\n```{toctree}", options, "", *pages, "```\n"])


def api_page(package):
    """Every name in the package's `__all__`."""
    items = {name: getattr(package, name) for name in package.__all__}
    others = [name for name, item in items.items() if ismodule(item) or not item.__module__.startswith("fastml")]
    ours = sorted(items.keys() - others, key=lambda name: (not isclass(items[name]), name.lower()))
    parts = [f"{package.__name__}\n{'=' * len(package.__name__)}", f".. automodule:: {package.__name__}"]
    parts.append("\n  ".join([".. autosummary::", ":signatures: none", "", *ours]))
    if others:
        parts.append(f"As in scikit-learn, it also has {', '.join(f'`{name}`' for name in others)}.")
    members = "\n  :members:\n  :inherited-members:\n  :undoc-members:"
    parts += [
        f".. autoclass:: {name}{members}" if isclass(items[name]) else f".. autofunction:: {name}" for name in ours
    ]
    return "\n\n".join(parts) + "\n"


def gather(folder):
    shutil.copytree(DOCS, folder)
    pages = sorted(DOCS.glob("*.md"), key=lambda page: README.read_text().rfind(f"(docs/{page.name})"))
    for page in pages:
        (folder / page.name).write_text(converted(page, folder))
    sidebar = contents([*(page.stem for page in pages), "api"], ":hidden:")
    (folder / "index.md").write_text(converted(README, folder) + sidebar)

    packages = ["fastml", *(f"fastml.{name}" for name in fastml._PACKAGES)]
    for name in packages:
        (folder / f"{name}.rst").write_text(api_page(import_module(name)))
    introduction = "Estimators also have scikit-learn's `get_params`, `set_params`, `score` and the like.\n"
    (folder / "api.md").write_text("# API reference\n\n" + introduction + contents(packages, ":titlesonly:"))


if __name__ == "__main__":
    gather(Path(sys.argv[1]).resolve())
