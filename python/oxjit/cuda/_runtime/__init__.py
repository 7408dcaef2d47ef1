"""Devices, streams and events."""
