"""What the steps of one run share: its inputs, its view of the source, and the frame that records a step."""
