from serving import served  # noqa: F401
