# A Dynobench problem: a car takes its trailer round a stack of crates and into a bay.
name: yard
environment:
  min: [0.0, 0.0]
  max: [7.0, 4.5]
  obstacles:
    - {type: box, center: [2.6, 1.3], size: [0.8, 2.6]}
    - {type: box, center: [2.6, 4.2], size: [0.8, 0.6]}
    - {type: box, center: [4.5, 0.7], size: [0.9, 1.4]}
    - {type: box, center: [6.3, 0.7], size: [1.4, 1.4]}
robots:
  - type: car1_v0
    start: [0.9, 1.0, 1.57, 1.57] # x, y, and the headings of the car and the trailer
    goal: [5.28, 0.45, -1.57, -1.57]
