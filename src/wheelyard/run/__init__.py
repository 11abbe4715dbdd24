"""What all the steps of one run share."""
