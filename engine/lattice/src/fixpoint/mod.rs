//! Kernels for loops whose fixed point does not depend on the order of work.
