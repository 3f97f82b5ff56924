"""A plug-in for mlsbmp: a learned sampler, its recipe, and a planner."""
