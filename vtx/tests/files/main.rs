//! Whole files through the Rust API, by the promise that each suite keeps.

mod compatibility;
mod corruption;
mod filters;
mod fuzzing;
mod numbers;
mod pitfalls;
mod scans;
mod tables;
mod variant;
mod writes;
