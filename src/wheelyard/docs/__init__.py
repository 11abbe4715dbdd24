"""One documentation site from several projects."""
