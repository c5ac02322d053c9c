from .echogram import Echogram as Echogram
from .labeler import Labeler as Labeler
from .trainer import Trainer as Trainer
