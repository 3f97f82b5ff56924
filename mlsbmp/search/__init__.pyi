from . import homotopy as homotopy
