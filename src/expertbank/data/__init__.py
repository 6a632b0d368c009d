"""From what users send to a validated table of decoded images."""
