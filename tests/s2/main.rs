//! The S2 API on the real component.
