from .map_cost import MapCostNet as MapCostNet
from .map_cost import MapCostToGo as MapCostToGo
from .roadmap_cost import CostToGoNet as CostToGoNet
