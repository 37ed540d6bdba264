//! The calls about a cluster of several nodes.

use http::Request;
use tokio::io::AsyncRead;

use super::{Body, Client, Outcome, body, parameter, upload, word};
use crate::members::{
    Enrolment, Grant, Heartbeat, Invitation, Invited, Joining, Members, Pace, Standing,
};

impl Client {
    pub async fn invite(&self, invitation: &Invitation) -> Outcome<Invited> {
        self.json(Request::post("/v1/tickets"), body(invitation))
            .await
    }

    /// If the control plane takes the ticket, the node reboots as its worker.
    pub async fn join(&self, joining: &Joining) -> Outcome<()> {
        self.json(Request::post("/v1/join"), body(joining)).await
    }

    /// The same key may repeat it.
    pub async fn enrol(&self, enrolment: &Enrolment) -> Outcome<Grant> {
        self.json(Request::post("/v1/enrolment"), body(enrolment))
            .await
    }

    pub async fn heartbeat(&self, heartbeat: &Heartbeat) -> Outcome<Standing> {
        self.json(Request::post("/v1/heartbeat"), body(heartbeat))
            .await
    }

    pub async fn members(&self) -> Outcome<Members> {
        self.json(Request::get("/v1/members"), Body::default())
            .await
    }

    /// The claims whose volumes are on a worker, each as `namespace/name`.
    pub async fn volumes(&self, worker: &str) -> Outcome<Vec<String>> {
        self.json(
            Request::get(format!("/v1/members/{}/volumes", word(worker))),
            Body::default(),
        )
        .await
    }

    /// Closes a worker to new pods, and moves those that can go. Gives those that may not stop yet.
    pub async fn drain(&self, worker: &str) -> Outcome<Vec<String>> {
        self.json(
            Request::post(format!("/v1/members/{}/drain", word(worker))),
            Body::default(),
        )
        .await
    }

    /// Removes a worker and its volumes for good, or withdraws its ticket.
    pub async fn exclude(&self, worker: &str) -> Outcome<()> {
        self.json(
            Request::delete(format!("/v1/members/{}", word(worker))),
            Body::default(),
        )
        .await
    }

    /// Sends an upgrade bundle for all nodes, and gives its version. The control plane does the rest.
    pub async fn upgrade_all(
        &self,
        bundle: impl AsyncRead + Send + 'static,
        pace: Pace,
    ) -> Outcome<String> {
        let at_once = parameter(
            "atOnce",
            pace.at_once.map(|number| number.to_string()).as_deref(),
        );
        let path = format!(
            "/v1/rollout?{at_once}patienceMinutes={}",
            pace.patience_minutes
        );
        self.json(Request::post(path), upload(bundle)).await
    }
}
