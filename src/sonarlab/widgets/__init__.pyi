from .echogram import Echogram as Echogram
from .labeler import Labeler as Labeler
from .map import Map as Map
from .seabed import SeabedReview as SeabedReview
from .separator import Separator as Separator
from .tracks import Tracks as Tracks
from .trainer import Trainer as Trainer
