# The quick checks of `make lint`, with the versions that it uses. Run `make setup lint-tools` once first.
repos:
  - repo: local
    hooks:
      - id: clang-format
        name: clang-format
        entry: clang-format-22 -i
        language: system
        files: \.(cpp|hpp|cu)$
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: layers
        name: layers
        entry: .venv/bin/python tools/layers.py
        language: system
        files: \.(cpp|hpp)$
        pass_filenames: false
