"""`[tool.wheelyard]`: one model, from which the reader, the schema and the reference all follow."""
