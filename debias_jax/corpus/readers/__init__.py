"""One module a family of formats. Each has `read(source)`, which yields records."""
