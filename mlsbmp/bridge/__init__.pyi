from .adapter import OmplPlanner as OmplPlanner
from .body_checker import BodyChecker as BodyChecker
from .map_checker import MapChecker as MapChecker
from .setups import simple_setup as simple_setup
from .validity import ValidityChecker as ValidityChecker
