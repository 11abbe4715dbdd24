project = "tinyinfer"
extensions = ["sphinx.ext.autodoc"]
