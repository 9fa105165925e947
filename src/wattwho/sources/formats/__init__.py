"""One module for each format, with `open_source(path, options) -> Source`. Each is imported only when needed."""
