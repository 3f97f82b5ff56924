problems:
  - {name: shelf, robot: arm.urdf, srdf: arm.srdf, scene: shelf.yaml, request: request.yaml}
  - {name: office, map: office.yaml, start: [0, 0], goal: [28, -0.2], radius: 0.25}
planners:
  - default
  - rrt-connect
  - {name: stock, planner: "ompl:RRTConnect", parameters: {range: 1.5}}
  - {planner: informed-rrtstar, simplify: false}
seeds: 10
time_limit: 0.2
