//! The core's promises, by subject.

mod encodings;
