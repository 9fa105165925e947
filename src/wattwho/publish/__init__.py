"""Telling others: MQTT with Home Assistant discovery, and notifications through Apprise."""
