"""Move a grand piano through a door that is narrower than it, and draw the path to piano.png."""

import mlsbmp
from mlsbmp import Problem, Scene

piano = Scene()  # In its own frame. For a file, use add_mesh.
piano.add_box("case", (0.9, 1.4, 0.3), (-0.45, 0, 0.15))
piano.add_box("case", (0.9, 0.8, 0.3), (0.45, -0.3, 0.15))
for x, y in (-0.75, -0.55), (-0.75, 0.55), (0.7, -0.3):
    piano.add_cylinder("leg", 0.05, 0.6, (x, y, -0.3))

rooms = Scene()
rooms.add_box("floor", (8, 5, 0.1), (0, 0, -0.05))
rooms.add_box("wall", (0.15, 3.5, 2.6), (0, -1.75, 1.3))  # The door is 0.8 m wide, from y = 0.
rooms.add_box("wall", (0.15, 2.7, 2.6), (0, 2.15, 1.3))
rooms.add_box("lintel", (0.15, 0.8, 2.0), (0, 0.4, 3.1))

start = (-2.5, -1, 0.62, 0, 0, 0, 1)  # x, y, z, and a quaternion x, y, z, w.
goal = (2.5, -1, 0.62, 0, 0, 0.7071, 0.7071)
problem = Problem.for_body(piano, rooms, start, goal, bounds=[(-4, 4), (-1.8, 1.8), (0, 1.6)])

result = mlsbmp.plan(problem)
print(f"{result.message} in {1e3 * result.stats.seconds:.1f} ms: {problem.describe(result)}")
assert result and mlsbmp.check(piano, rooms, result) is None
problem.save_picture(result, "piano.png")
