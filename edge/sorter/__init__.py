"""From parts to gate pulses, and the wires that carry them."""
