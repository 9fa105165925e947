"""HTTP over a running site: the REST API, the event stream, metrics and the dashboard."""
