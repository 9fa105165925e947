"""Naming an event: its type by a model, and its appliance by the roster of a site."""
