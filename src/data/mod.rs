//! Data files: reading them, and interpolating tables.

mod table;

pub use table::Table;
