//! The package commands when there is no cluster to talk to.

use harness::{User, free_port};
use serde_json::json;

use crate::Programs;

#[test]
fn a_missing_or_unreachable_cluster_gets_the_next_step() {
    let user = User::new();
    assert!(user.kubepkg(&["list"]).fails().contains("set KUBECONFIG"));
    assert!(
        user.ctl(&["остатки"])
            .fails()
            .contains("задайте KUBECONFIG")
    );

    let kubeconfig = json!({
        "current-context": "closed",
        "contexts": [{"name": "closed", "context": {"cluster": "closed"}}],
        "clusters": [{"name": "closed", "cluster": {"server": format!("http://127.0.0.1:{}", free_port())}}],
    });
    user.write(".kube/config", kubeconfig.to_string());
    let english = user.kubepkg(&["list"]).fails();
    assert!(
        english.contains("cannot be reached") && english.contains("check that it runs"),
        "{english}"
    );
    let russian = user.ctl(&["остатки"]).fails();
    assert!(
        russian.contains("кластер недоступен") && russian.contains("проверьте"),
        "{russian}"
    );
}
