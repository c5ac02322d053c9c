"""Classifiers on tables and cells, their validation, and choosing their features."""

from .boxes import average_precision
from .classifier import Classifier
from .features import feature_sets, pool, school_features
from .labelling import classify, default_groups, persons_labels, what_to_label
from .scores import Scores
from .selection import CollinearityFilter, CorrelationFilter, HillClimb
from .validation import learning_curve, validate

__all__ = [
    "Classifier",
    "CollinearityFilter",
    "CorrelationFilter",
    "HillClimb",
    "Scores",
    "average_precision",
    "classify",
    "default_groups",
    "feature_sets",
    "learning_curve",
    "persons_labels",
    "pool",
    "school_features",
    "validate",
    "what_to_label",
]
