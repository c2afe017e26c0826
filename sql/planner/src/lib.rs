//! Syntax trees to relational plans: names, types and the catalog.
