//! Keeps the cluster's DNS on the node's name servers, which a new lease can change. A pod copies
//! them once, as it is made, so CoreDNS needs a new one.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use kube::{Api, Client};
use protocol::Event;
use wording::{Message, message};

use crate::console;
use crate::layout::RUN;

/// A DHCP server may give them in another order each time, which is no change.
fn name_servers() -> BTreeSet<String> {
    let text = std::fs::read_to_string(format!("{RUN}/resolv.conf")).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// Never ends. The old pod answers until the new one is ready.
pub async fn follow_name_servers(client: Client) {
    let deployments = Api::<Deployment>::namespaced(client, "kube-system");
    let (mut followed, mut has_warned) = (name_servers(), false);
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let current = name_servers();
        if current == followed {
            continue;
        }
        match deployments.restart("coredns").await {
            Ok(_) => (followed, has_warned) = (current, false),
            // It is not bought, and will have these when it is.
            Err(kube::Error::Api(status)) if status.code == 404 => followed = current,
            Err(_) if has_warned => {}
            Err(error) => {
                has_warned = true;
                let cause = message!("dns-not-restarted", cause = Message::quote(error));
                console::report(Event::Warning { cause });
            }
        }
    }
}
