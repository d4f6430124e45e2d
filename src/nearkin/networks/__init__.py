"""Neural networks: the perceptron, multilayer networks and the self-organising map."""
