from .cubes import CubeReport as CubeReport
from .logs import LogReport as LogReport
from .monitoring import monitor as monitor
from .notebooks import publish_notebook as publish_notebook
from .report import Report as Report
from .running import run as run
