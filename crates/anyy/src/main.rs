//! A personal AI agent that asks only when something will change, shows the change, and can undo it.

fn main() {}
