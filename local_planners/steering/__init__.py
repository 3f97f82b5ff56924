"""Learned controllers and policies that drive a vehicle toward a target."""
