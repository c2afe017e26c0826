//! Arrangements, operators and the timely workers that run them.
