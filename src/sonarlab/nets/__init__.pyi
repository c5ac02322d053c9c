from .detector import Detector as Detector
from .examples import Examples as Examples
from .pings import PingClassifier as PingClassifier
from .reviewer import SeabedReviewer as SeabedReviewer
from .studies import compare as compare
from .studies import tune as tune

MISSING: str

def available() -> bool: ...
