"""Runs the README's first example on the installed package, and checks the accuracy that it prints."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import fastml

readme = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
with redirect_stdout(io.StringIO()) as printed:
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
fastml.show_config()
assert float(printed.getvalue().split()[0]) > 0.95, printed.getvalue()
