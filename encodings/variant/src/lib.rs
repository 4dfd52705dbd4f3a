//! Variant arrays: any JSON in a column, shredded so that one path reads like a plain column.

pub mod binary;
