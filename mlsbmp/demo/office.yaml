# A ROS map_server map of a made-up office floor, 32 m by 22 m.
image: office.png
resolution: 0.05
origin: [-2.0, -2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
