"""Models that choose among planners, and when to stop one."""
