"""The use cases: gather facts, ask or sign, then append."""
