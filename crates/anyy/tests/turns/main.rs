//! The turn loop, through the binary.

mod children;
