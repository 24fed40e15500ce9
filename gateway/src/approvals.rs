//! Events that are held until a person approves them.
