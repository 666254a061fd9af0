from . import estimators, features, measures, neighbors
from .criterion import Criterion
from .errors import InputError, RegistrationError
from .images.image import Image
from .registration.pairwise import register
