"""What the line remembers: records, faults and pictures of rejects."""
