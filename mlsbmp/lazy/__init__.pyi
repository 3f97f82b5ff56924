from .edge_features import FEATURES as FEATURES
from .policy import EdgePolicy as EdgePolicy
from .roadmap import LazyRoadmap as LazyRoadmap
