"""Checking, opening and reporting evidence, away from any daemon."""
