from .cubes import CubeReport as CubeReport
from .monitoring import monitor as monitor
from .report import Report as Report
from .running import run as run
