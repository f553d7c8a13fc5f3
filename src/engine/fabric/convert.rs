//! Between the model and the topology of a file.
