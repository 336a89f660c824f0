import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_tutorial_halves_the_pids_error(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/hoist.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S
    ):
        exec(code, names)
    assert names["logs"].transitions <= 50_000
    assert names["errors"]["AIDIF"] < 0.5 * names["errors"]["PID"]
    assert Path("hoist.html").exists()
