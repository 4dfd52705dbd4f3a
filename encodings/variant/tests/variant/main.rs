//! The tests of Variant arrays, by the promise that they keep.

mod json;
