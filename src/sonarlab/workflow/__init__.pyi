from .report import Report as Report
from .running import run as run
