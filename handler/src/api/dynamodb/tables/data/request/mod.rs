pub mod legacy;
pub mod members;
