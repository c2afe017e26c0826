//! Workloads and hand-written baselines.
