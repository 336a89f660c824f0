import os
from functools import cache

import jax
import pytest
from hypothesis import settings

import aidif
from aidif.study.toy import GAINS, random_log

# Small models take far longer to compile than to run. A controller's step sets its own options.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0"
    + (" --xla_cpu_use_fusion_emitters=false" if jax.__version_info__ < (0, 11) else ""),
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that this run's workers share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def _compile_each_program_once(common):
    os.environ["AIDIF_CACHE"] = str(common / "cache")
    jax.config.update("jax_compilation_cache_dir", str(common / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="session")
def pump_logs():
    """A leaking level and its pump, which is strong or weak."""
    names = {"observation_names": ["level"], "action_names": ["pump"], "sample_period": 0.1}
    return aidif.load_logs({r: random_log(r, 3_000, i) | names for i, r in enumerate(GAINS)})


@pytest.fixture(scope="session")
def trained_pump(pump_logs, common):
    """The file and the controller, for linear dynamics or for a network."""

    @cache
    def trained(dynamics):
        if (path := common / f"{dynamics}-pump.aidif").exists():
            return path, aidif.load(path)
        aidif.train(
            pump_logs,
            aidif.target("level", 1.0) + aidif.keep("level", high=1.5),
            limits={"pump": (-0.4, 0.9)},
            rate_limits={"pump": 0.3},
            ranges={"level": (-3, 6)},
            config=aidif.TrainingConfig(effort=0.3, width=48, dynamics=dynamics),
            progress=False,
        ).save(path, overwrite=True)
        return path, aidif.load(path)

    return trained


@pytest.fixture(scope="session")
def pump_file(trained_pump):
    return trained_pump("linear")[0]


@pytest.fixture
def dynamics():
    return "linear"


@pytest.fixture
def pump(trained_pump, dynamics):
    controller = trained_pump(dynamics)[1]
    controller.set_target("level", 1.0)
    controller.fallback = None
    controller.reset(seed=0, forget_action=True)
    return controller


@pytest.fixture(scope="session")
def cheetah():
    return aidif.load("halfcheetah")
