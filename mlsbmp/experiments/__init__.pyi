from . import generated as generated
