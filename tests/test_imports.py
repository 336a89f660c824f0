import subprocess
import sys

import pytest

import aidif

UNUSED = (
    *("mujoco", "gymnasium", "polars", "h5py", "fastexcel", "pymatreader", "matplotlib", "jinja2"),
    *("tensorboardX", "rich", "cyclopts", "onnx", "aidif.training", "aidif.pages", "aidif.study"),
)
FIRST_ACTION = """
import sys, aidif
controller = aidif.load("halfcheetah")
controller.act([0.0] * 17)
controller.report
print(*sys.modules)
"""


def test_a_deployed_controller_imports_only_what_it_uses():
    loaded = subprocess.check_output([sys.executable, "-c", FIRST_ACTION], text=True).split()
    assert "aidif.runtime.controller" in loaded
    assert not set(UNUSED) & set(loaded)


@pytest.mark.parametrize("package", [aidif, aidif.sim])
def test_every_public_name_is_found(package):
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, name).__name__.endswith(name) for name in package.__all__)
    assert not hasattr(package, "nothing")
