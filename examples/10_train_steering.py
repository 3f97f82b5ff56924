"""Train a steering controller for your own vehicle, and plan with it. Needs the extra "train"."""

import math

import mlsbmp
from mlsbmp import demo


def forklift(state, control):
    """Its steered wheel drives it, 0.4 m behind the axle."""
    speed, angle = control
    ahead = speed * math.cos(angle)
    return ahead * math.cos(state[2]), ahead * math.sin(state[2]), -speed * math.sin(angle) / 0.4


vehicle = mlsbmp.Vehicle(
    forklift,
    state_bounds=[None],
    control_bounds=[(-0.4, 0.6), (-1.0, 1.0)],
    dt=0.1,
    footprint=[(-0.4, -0.15), (0.2, -0.15), (0.2, 0.15), (-0.4, 0.15)],
    names=["x", "y", "yaw"],
)
# A short training. Without scenes and steps it takes longer, and steers more exactly.
model = mlsbmp.train("steering", vehicle, scenes=160, steps=2000, out="forklift.safetensors")
print(f"in the open, it arrives in {model.report['arrives']:.0%} of the held-out problems")

office = mlsbmp.Map.load(demo.OFFICE)
problem = mlsbmp.Problem.for_vehicle(vehicle, office, (0, 0, 1.57), (9, 12.8, 0))
steering = mlsbmp.load_model("forklift.safetensors")
for planner, own in (("kino-rrt", None), ("rogue", steering)):
    first = mlsbmp.plan(problem, planner, 20, steering=own, target_cost=math.inf, simplify=False)
    print(f"{planner}: {first.message} in {first.stats.seconds:.2f} s; it takes {first.cost:.0f} s")
