//! What the server's own routes share: reading a body, and the shapes of an answer and a refusal.

use http::StatusCode;
use serde::de::DeserializeOwned;

use crate::api::http::exchange::{Body, Response, read_body};
use crate::base::store::StoreError;
use crate::base::{Env, limits};

pub type Answer = Result<Response<'static>, Problem>;

pub struct Problem(pub StatusCode, pub &'static str, pub String);

impl Problem {
    pub fn bad_json(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, "bad_json", message.to_string())
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, "invalid", message.to_string())
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, "not_found", message.to_string())
    }

    pub fn response(self) -> Response<'static> {
        Response::problem(self.0, self.1, &self.2)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "unavailable", error.to_string())
    }
}

pub fn read(env: &Env, body: &mut dyn Body) -> Result<Vec<u8>, Problem> {
    read_body(env, body, limits::S2_BODY_BYTES).map_err(Problem::bad_json)
}

pub fn read_json<T: DeserializeOwned>(env: &Env, body: &mut dyn Body) -> Result<T, Problem> {
    serde_json::from_slice(&read(env, body)?).map_err(Problem::bad_json)
}

pub fn ok(body: &serde_json::Value) -> Answer {
    Ok(Response::whole(StatusCode::OK, "application/json", body.to_string()))
}
