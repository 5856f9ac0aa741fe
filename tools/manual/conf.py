"""Sphinx's settings for the manual. sources.py gathers what it reads."""

import re

import fastml

project, release = "fastml", fastml.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"fastml {release}"
html_copy_source = html_show_copyright = smartquotes = False
myst_heading_anchors = 3

default_role = "literal"
add_module_names = autosummary_generate = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
napoleon_google_docstring = napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]


def escape_formulas(app, what, name, item, options, lines):
    """Outside backticks and examples, a docstring's bars, stars and final underscores are not markup."""
    for number, line in enumerate(lines):
        if line.lstrip().startswith(">>>"):
            break
        lines[number] = re.sub(r"(`.*?`)|[|*]|_\b", lambda found: found[1] or "\\" + found[0], line)


def skip_foreign_members(app, what, name, member, skip, options):
    """What a class inherits from scikit-learn or Python is in their manuals, and its docstring covers its fields."""
    function = getattr(member, "fget", None) or getattr(member, "func", None) or member
    is_ours = (getattr(function, "__module__", None) or "").startswith("fastml")
    return skip or not is_ours or not (callable(member) or member.__doc__)


def setup(app):
    app.connect("autodoc-process-docstring", escape_formulas, priority=400)  # before napoleon adds real markup
    app.connect("autodoc-skip-member", skip_foreign_members)
