"""Arrays on a device, and their way there and back."""
