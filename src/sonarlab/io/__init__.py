from .survey import open_survey
