"""Learned steering: how a robot gets from one state to a nearby one."""
