//! Connections: one for each cluster of the launch list or, in a pod, for each person.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use operations::objects::Connection;

/// After this a connection is made anew, and so learns of new kinds and new credentials.
const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Opened {
    pub client: kube::Client,
    pub connection: Connection,
}

#[derive(Default)]
pub struct Clusters(Mutex<HashMap<String, (Instant, Opened)>>);

impl Clusters {
    pub fn recent(&self, name: &str) -> Option<Opened> {
        let all = self.0.lock().unwrap();
        let (since, opened) = all.get(name)?;
        (since.elapsed() < LIFETIME).then(|| opened.clone())
    }

    pub async fn open(&self, name: &str, client: kube::Client) -> Opened {
        let connection = Connection::open(client.clone(), None).await;
        let (opened, mut all) = (Opened { client, connection }, self.0.lock().unwrap());
        all.retain(|_, (since, _)| since.elapsed() < LIFETIME);
        all.insert(name.to_owned(), (Instant::now(), opened.clone()));
        opened
    }

    pub fn forget(&self, name: &str) {
        self.0.lock().unwrap().remove(name);
    }
}
