//! Changes to files that can be previewed, applied whole, and undone.
