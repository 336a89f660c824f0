import runpy
from pathlib import Path

import aidif

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_is_current_and_has_every_public_name():
    page = runpy.run_path(str(DOCS / "reference.py"))["page"]()
    assert page == (DOCS / "reference.md").read_text("utf-8"), "run: python docs/reference.py"
    assert all(f"### aidif.{name}" in page for name in aidif.__all__)
    for name in dir(aidif.Controller):
        assert name.startswith("_") or f"Controller.{name}(" in page or f"`{name}`" in page
