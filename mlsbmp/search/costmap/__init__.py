"""The search of ``costmap-astar``: over regions, then for a line, then for a car's curves."""
