"""Logs of Lowrance and Humminbird fish finders."""

from .joining import is_log_file, open_logs

__all__ = ["is_log_file", "open_logs"]
