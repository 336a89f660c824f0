from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from aidif.belief.state import Gaussian
from aidif.config import PlannerConfig
from aidif.planning import free_energy as terms
from aidif.planning.guidance import descend
from aidif.planning.planner import Task, choose_plan

BELIEF = np.array([0.6, 0.3, 0.1])


@pytest.mark.parametrize(("gap", "slack"), [(0, 0.01), (0.7, 0.15), (2, 0.2), (20, 0.01)])
def test_regime_information_bounds_monte_carlo(gap, slack):
    random = np.random.default_rng(0)
    means, spreads = gap * random.standard_normal((3, 2)), 1 + min(gap, 1) * random.random((3, 2))
    regime = random.choice(3, 200_000, p=BELIEF)
    readings = random.normal(means[regime], spreads[regime])
    densities = norm.logpdf(readings[:, None], means, spreads).sum(-1)
    exact = np.mean(densities[np.arange(len(regime)), regime] - logsumexp(densities, 1, BELIEF))

    predictions = Gaussian(*(jnp.asarray(x)[None, :, None] for x in (means, spreads**2)))
    assert exact - slack < terms.regime_information(predictions, jnp.log(BELIEF))[0] < exact + 0.01


def test_state_information_matches_monte_carlo():
    random = np.random.default_rng(0)
    state = random.normal(0, 2, 200_000)
    reading = random.normal(state, 0.5)
    exact = np.mean(norm.logpdf(reading, state, 0.5) - norm.logpdf(reading, 0, 4.25**0.5))
    predicted = Gaussian(jnp.zeros((1, 1, 1, 1)), jnp.full((1, 1, 1, 1), 4.25))
    assert terms.state_information(predicted, jnp.array([0.25]))[0, 0] == pytest.approx(
        exact, abs=0.01
    )


def steering(limit=None, spread=0.5):
    """A push moves the machine left or right, by regime. Right pays, and effort costs."""

    def step(states, actions):
        moved = jnp.array([1.0, -1.0])[:, None, None] * actions
        load = None if limit is None else jnp.abs(moved) / limit
        utility = moved[..., 0] - 0.5 * actions[:, 0] ** 2
        predicted = Gaussian(moved, jnp.full_like(moved, spread**2))
        return terms.Outcome(states, predicted, utility, jnp.ones_like(utility), load)

    return terms.Imagination(step, lambda states: jnp.zeros(states.shape[:2]), np.zeros(1))


def episode_return(information_weight, key):
    config = PlannerConfig(candidates=9, guided_steps=0, information_weight=information_weight)
    proposals = jnp.linspace(-1, 1, 9)[:, None, None]

    def step(log_belief, noise):
        score = partial(terms.free_energy, steering(spread=0.1), jnp.zeros(1), log_belief)
        task = Task(lambda *_: proposals, lambda plans: plans, score, None)
        plan, _ = choose_plan(task, jnp.zeros((1, 9, 1, 1)), config)
        push = plan[0, 0]
        fit = -50 * (push + 0.1 * noise - jnp.array([push, -push])) ** 2
        return jax.nn.log_softmax(log_belief + fit), push - 0.5 * push**2

    return jax.lax.scan(step, jnp.log(jnp.ones(2) / 2), jax.random.normal(key, (10,)))[1].sum()


def test_probing_pays_at_the_default_weight_when_the_regime_is_hidden():
    keys = jax.random.split(jax.random.key(0), 200)
    weights = 0.0, PlannerConfig().information_weight
    timid, curious = (jax.vmap(partial(episode_return, w))(keys).mean() for w in weights)
    assert curious > timid + 2


def test_probing_earns_nothing_beyond_a_chance_constraint():
    plans, even = jnp.array([0.4, 0.9])[:, None, None], jnp.log(jnp.ones(2) / 2)
    inside, outside = terms.free_energy(steering(0.5), jnp.zeros(1), even, plans).information_gain
    assert inside > 0.1
    assert outside == 0


@pytest.mark.parametrize(("taper", "miss"), [(1.0, 0.09), (0.1, 0.0)])
def test_tapered_guidance_does_not_step_over_a_narrow_optimum(taper, miss):
    def score(plans):
        return terms.FreeEnergy(100 * (plans[:, 0, 0] - 0.01) ** 2, jnp.zeros(len(plans)))

    def guide(plans):
        return descend(lambda plans: score(plans).risk, plans, 0.1 * np.geomspace(1, taper, 4))

    task = Task(lambda plans, _: 0 * plans, guide, score, None)
    plan, _ = choose_plan(task, jnp.zeros((1, 4, 1, 1)), PlannerConfig())
    assert plan[0, 0] - 0.01 == pytest.approx(miss, abs=1e-6)


@pytest.mark.parametrize("horizon", [3, 7], ids=["unrolled", "scanned"])
def test_risk_is_minus_the_expected_utility(horizon):
    plans, belief = jnp.full((1, horizon, 1), 0.5), jnp.log(jnp.array([0.8, 0.2]))
    risk = terms.free_energy(steering(), jnp.zeros(1), belief, plans).risk
    assert risk[0] == pytest.approx(-horizon * (0.6 * 0.5 - 0.125), abs=1e-5)
