//! The DynamoDB Streams API on the real component.
