"""Turns a sweep's scores into tables and plots."""
