"""Record transitions of your own simulator, train on them, and plan. Needs the extra "train"."""

import numpy as np

import mlsbmp

BEACONS = np.random.default_rng(0).uniform(-2, 6, (20, 2))


def step(state, control):
    return state + 0.1 * control


def observe(state):
    """The planner sees only how far twenty beacons are."""
    return np.linalg.norm(BEACONS - state, axis=1)


def is_free(state, pillar):
    return bool(np.abs(state - 2).max() < 2 and np.linalg.norm(state - pillar) > 0.8)


rng, rows = np.random.default_rng(0), []
while len(rows) < 30_000:
    (state, pillar), control = rng.uniform(0, 4, (2, 2)), rng.uniform(-1, 1, 2)
    if is_free(state, pillar):
        after = step(state, control)
        rows.append((observe(state), control, observe(after), not is_free(after, pillar), pillar))
names = "observations", "controls", "next_observations", "collided", "scenes"
np.savez("transitions.npz", **dict(zip(names, zip(*rows, strict=True), strict=True)))

model = mlsbmp.train("l2rrt", "transitions.npz", latent_size=2, steps=3000)
print(model.report)

pillar = np.array([2.0, 1.9])
system = mlsbmp.System(
    step,
    state_bounds=[(0, 4)] * 2,
    control_bounds=[(-1, 1)] * 2,
    dt=0.1,
    is_free=lambda state: is_free(state, pillar),
    observe=observe,
    scene=pillar,
)
problem = mlsbmp.Problem.for_system(system, (0.5, 0.5), (3.5, 3.5), tolerance=0.15)
result = mlsbmp.plan(problem, latent=model, time_limit=30, fallback=False)
print(f"own system: {result.message}, {result.cost:.1f} s, {result.stats.exact_checks} true steps")
