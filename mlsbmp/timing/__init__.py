"""From an arm's path to a timed trajectory that is proven too."""
