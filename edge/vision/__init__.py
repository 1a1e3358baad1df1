"""From frames to parts: the belt model, segmentation, odometry and tracking."""
