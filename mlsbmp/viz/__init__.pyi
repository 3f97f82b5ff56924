from . import latent_picture as latent_picture
from . import map_picture as map_picture
from . import vehicle_picture as vehicle_picture
