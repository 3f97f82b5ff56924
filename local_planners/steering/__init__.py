"""Learned controllers and policies that drive a vehicle toward a target.

Distances here are measured in the vehicle's *steering radius*, the distance over which a model
steers it. Times are in *units*, of which one is the time to cross that radius at speed.
"""
