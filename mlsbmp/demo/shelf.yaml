# A MoveIt PlanningScene. A cylinder's dimensions are its height, then its radius.
name: shelf
world:
  collision_objects:
    - id: table
      primitives: [{type: box, dimensions: [1.5, 1.2, 0.04]}]
      primitive_poses: [{position: [0.35, 0, -0.025], orientation: [0, 0, 0, 1]}]
    - id: shelf_bottom
      primitives: [{type: box, dimensions: [0.36, 0.9, 0.02]}]
      primitive_poses: [{position: [0.8, 0, 0.2], orientation: [0, 0, 0, 1]}]
    - id: shelf_middle
      primitives: [{type: box, dimensions: [0.36, 0.9, 0.02]}]
      primitive_poses: [{position: [0.8, 0, 0.52], orientation: [0, 0, 0, 1]}]
    - id: shelf_top
      primitives: [{type: box, dimensions: [0.36, 0.9, 0.02]}]
      primitive_poses: [{position: [0.8, 0, 0.84], orientation: [0, 0, 0, 1]}]
    - id: shelf_left
      primitives: [{type: box, dimensions: [0.36, 0.02, 0.85]}]
      primitive_poses: [{position: [0.8, 0.46, 0.425], orientation: [0, 0, 0, 1]}]
    - id: shelf_right
      primitives: [{type: box, dimensions: [0.36, 0.02, 0.85]}]
      primitive_poses: [{position: [0.8, -0.46, 0.425], orientation: [0, 0, 0, 1]}]
    - id: shelf_back
      primitives: [{type: box, dimensions: [0.02, 0.94, 0.85]}]
      primitive_poses: [{position: [0.99, 0, 0.425], orientation: [0, 0, 0, 1]}]
    - id: red_can
      primitives: [{type: cylinder, dimensions: [0.12, 0.03]}]
      primitive_poses: [{position: [0.8, -0.22, 0.27], orientation: [0, 0, 0, 1]}]
    - id: blue_can
      primitives: [{type: cylinder, dimensions: [0.12, 0.03]}]
      primitive_poses: [{position: [0.8, 0.22, 0.59], orientation: [0, 0, 0, 1]}]
    - id: carton
      primitives: [{type: box, dimensions: [0.1, 0.08, 0.2]}]
      primitive_poses: [{position: [0.7, 0.02, 0.63], orientation: [0, 0, 0, 1]}]
    - id: bottle
      primitives: [{type: cylinder, dimensions: [0.22, 0.035]}]
      primitive_poses: [{position: [0.7, 0.0, 0.32], orientation: [0, 0, 0, 1]}]
