//! Relational plans, the optimizer and physical plans.
