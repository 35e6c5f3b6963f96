"""Breaches: what got past a shut gate, which a human keeps or undoes."""
