"""The learned clearance model that is fitted to a URDF robot."""

CLUSTER = 8
"""The most spheres in a cluster."""
