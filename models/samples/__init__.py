"""What was taught."""
