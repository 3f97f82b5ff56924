"""Plan controls for a vehicle that is one Python function, on a ROS map, and animate them."""

import math

import mlsbmp
from mlsbmp import demo
from mlsbmp.viz.vehicle_picture import draw_trajectory

TRACK = 0.3  # Metres between the wheels.


def differential_drive(state, control):
    left, right = control
    speed = (left + right) / 2
    return speed * math.cos(state[2]), speed * math.sin(state[2]), (right - left) / TRACK


vehicle = mlsbmp.Vehicle(
    differential_drive,
    state_bounds=[None],
    control_bounds=[(-0.6, 0.6)] * 2,
    dt=0.2,
    radius=0.2,
    names=["x", "y", "yaw"],
)
problem = mlsbmp.Problem.for_vehicle(
    vehicle, mlsbmp.Map.load(demo.OFFICE), (0, 0, 1.57), (0.2, 9, 0)
)
result = mlsbmp.plan(problem, time_limit=30)
print(f"own vehicle: {result.message}, {result.cost:.1f} s in {len(result.controls)} steps")
draw_trajectory(problem, result, "drive.gif")
