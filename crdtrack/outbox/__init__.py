"""Delivers what the features decide, exactly once: webhooks, and writes to the tracker."""
