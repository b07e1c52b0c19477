//! The protocols. They share `http` and `aws`, meet in `catalog`, and never import each other.

pub mod aws;
pub mod dynamodb;
pub mod http;
pub mod lambda;
pub mod s2;
