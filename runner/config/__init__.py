"""Hydra composes the settings; pydantic validates them into a frozen JobConfig."""
