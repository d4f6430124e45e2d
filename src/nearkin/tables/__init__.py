"""Tables from files and data frames, behind one interface that yields NumPy columns."""
