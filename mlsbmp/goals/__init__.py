"""From goals that are poses or sets to the states that a planner can aim for."""
