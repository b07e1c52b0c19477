//! A mapping's worker, with the test in the place of the function.

use handler::jobs::{self, Invocation, Outcome, Reply, Turn, Worker};
use serde_json::{Value, json};

use crate::client::{MAPPINGS, Server, numbers};

pub struct Function<'a> {
    server: &'a Server,
    pub uuid: String,
    pub worker: Worker,
}

pub fn answered(status: u16, body: &str) -> Reply {
    Reply::Answered { status, headers: http::HeaderMap::new(), body: body.into() }
}

pub fn success() -> Reply {
    answered(200, "null")
}

pub fn failure() -> Reply {
    let headers = [("x-amz-function-error".parse().unwrap(), "Unhandled".parse().unwrap())];
    Reply::Answered {
        status: 200,
        headers: headers.into_iter().collect(),
        body: br#"{"errorMessage":"boom"}"#.into(),
    }
}

pub fn records(invocation: &Invocation) -> Value {
    serde_json::from_slice::<Value>(&invocation.body).unwrap()["Records"].take()
}

impl<'a> Function<'a> {
    pub fn new(server: &'a Server, members: Value) -> Self {
        Self { server, uuid: server.map(members), worker: Worker::default() }
    }

    pub fn on_another_node(&self) -> Self {
        Self {
            server: self.server,
            uuid: self.uuid.clone(),
            worker: Worker { id: self.worker.id + 1, ..Worker::default() },
        }
    }

    pub fn turn(&mut self) -> Turn {
        loop {
            let turn = jobs::turn(&self.server.native.env(), &self.uuid, &self.worker).unwrap().unwrap();
            self.worker.outcomes.clear();
            self.worker.pending.extend(turn.invocations.iter().map(|invocation| invocation.ticket.clone()));
            if turn.timeout_ms > 0 || !turn.invocations.is_empty() {
                return turn;
            }
        }
    }

    pub fn end(&mut self, invocation: &Invocation, reply: Reply) {
        self.worker.pending.retain(|ticket| *ticket != invocation.ticket);
        self.worker.outcomes.push(Outcome { ticket: invocation.ticket.clone(), reply });
    }

    /// Answers until the mapping waits, and returns the records of each batch.
    pub fn serve_records(&mut self, mut reply: impl FnMut(&Value) -> Reply) -> Vec<Value> {
        let mut batches = Vec::new();
        loop {
            let invocations = self.turn().invocations;
            if invocations.is_empty() {
                return batches;
            }
            for invocation in invocations {
                batches.push(records(&invocation));
                self.end(&invocation, reply(&records(&invocation)));
            }
        }
    }

    pub fn serve(&mut self, reply: impl FnMut(&Value) -> Reply) -> Vec<Vec<u64>> {
        self.serve_records(reply).iter().map(numbers).collect()
    }

    pub fn take(&mut self) -> Vec<Vec<u64>> {
        self.serve(|_| success())
    }

    pub fn update(&self, members: Value) {
        assert_eq!(self.server.http("PUT", &format!("{MAPPINGS}/{}", self.uuid), members).0, 202);
    }

    pub fn result(&self) -> String {
        let (_, mapping) = self.server.http("GET", &format!("{MAPPINGS}/{}", self.uuid), json!({}));
        mapping["LastProcessingResult"].as_str().unwrap().into()
    }
}
