repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: scripts/nox -s lint
        language: system
        types: [python]
        pass_filenames: false
