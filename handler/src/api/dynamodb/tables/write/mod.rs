pub mod action;
pub mod jobs;
