"""The learned clearance model that is fitted to a URDF robot."""
