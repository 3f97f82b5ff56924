"""A robot and its scene, from a model that MuJoCo has compiled."""
