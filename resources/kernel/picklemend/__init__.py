"""Picklemend's kernel plugin: gathers facts about a failed save or load, and carries out fixes."""
