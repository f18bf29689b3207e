"""From stored rows to performance measures, checks and findings. Nothing here knows a format."""
