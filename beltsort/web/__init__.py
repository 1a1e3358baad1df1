"""The operator's page, the JSON API and the metrics."""
