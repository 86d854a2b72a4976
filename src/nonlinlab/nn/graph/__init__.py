"""Graph layers, and the network that they share."""
