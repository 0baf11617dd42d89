"""KOBE's whole workflow: reading products and knowledge, checking and preparing them, and scoring texts."""
