use std::sync::Arc;

use serde_json::{Value, json};

use crate::routes::Plan;
use crate::{address, nginx};

fn ingress(name: &str, second: u8, host: &str, path: &str) -> Value {
    let backend = json!({"service": {"name": "web", "port": {"name": "http"}}});
    json!({
        "metadata": {
            "name": name,
            "namespace": "shop",
            "creationTimestamp": format!("2025-01-01T00:00:{second:02}Z"),
        },
        "spec": {"rules": [{
            "host": host,
            "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]},
        }]},
    })
}

fn plan(ingresses: &[Value], cluster_ip: &str) -> Plan {
    let service = json!({
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"clusterIP": cluster_ip, "ports": [{"name": "http", "port": 8080}]},
    });
    let parse = |ingress: &Value| Arc::new(serde_json::from_value(ingress.clone()).unwrap());
    let service = Arc::new(serde_json::from_value(service).unwrap());
    Plan::new(&Vec::from_iter(ingresses.iter().map(parse)), &[service])
}

#[test]
fn no_text_of_an_ingress_reaches_the_configuration() {
    let text = "/evil\"; }\nlocation /evil { root $evil; #";
    let plan = plan(&[ingress("evil", 0, text, text)], "10.0.0.1");
    let configuration = nginx::configuration(&plan);
    assert!(configuration.contains("proxy_pass http://10.0.0.1:8080;"));
    assert!(!configuration.contains("evil"), "{configuration}");
}

#[test]
fn the_older_ingress_keeps_a_path_and_other_classes_are_left_alone() {
    let mut foreign = ingress("foreign", 0, "", "/a");
    foreign["spec"]["ingressClassName"] = json!("traefik");
    let all = [
        ingress("late", 2, "", "/%61/"),
        ingress("old", 1, "", "/a"),
        foreign,
    ];
    let verdicts = plan(&all, "10.0.0.1").verdicts;
    let served = Vec::from_iter(verdicts.iter().map(|verdict| verdict.is_served));
    assert_eq!(served, [true, false]);
    assert!(verdicts[1].complaints[0].contains("the Ingress shop/old already has"));
}

#[test]
fn an_annotation_is_a_number_or_is_explained() {
    for (name, value, is_served, expected) in [
        ("proxy-body-size", "2G", true, "size 2147483648;"),
        ("proxy-body-size", "0", true, "client_max_body_size 0;"),
        ("proxy-body-size", "1m; root /", false, "must be a size"),
        ("proxy-body-size", "-1", false, "must be a size"),
        ("proxy-body-size", "9999999999999g", false, "must be a size"),
        ("proxy-read-timeout", "600", true, "proxy_read_timeout 600s"),
        ("proxy-send-timeout", "0", false, "must be a number"),
        ("auth-type", "basic", false, "to restrict access"),
        ("server-snippet", "deny all;", false, "to restrict access"),
        ("enable-cors", "true", true, "is ignored"),
    ] {
        let mut ingress = ingress("shop", 0, "", "/");
        ingress["metadata"]["annotations"][format!("nginx.ingress.kubernetes.io/{name}")] =
            json!(value);
        let plan = plan(&[ingress], "10.0.0.1");
        let said = nginx::configuration(&plan) + &plan.verdicts[0].complaints.concat();
        assert!(said.contains(expected), "{name}={value}: {said}");
        assert_eq!(said.contains("proxy_pass"), is_served, "{name}={value}");
        assert_eq!(said.contains("return 503"), !is_served, "{name}={value}");
        assert_eq!(plan.verdicts[0].is_served, is_served, "{name}={value}");
    }
}

#[test]
fn a_service_with_no_address_keeps_its_path() {
    let plan = plan(&[ingress("shop", 0, "", "/")], "None");
    assert!(nginx::configuration(&plan).contains("return 503;"));
    assert!(plan.verdicts[0].complaints[0].ends_with("has no cluster IP"));
}

#[test]
fn a_forwarded_port_comes_before_the_nodes_own_address() {
    let node = json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]}});
    let node = serde_json::from_value(node).unwrap();
    for (forwarded, ip, port) in [
        ("127.0.0.1:8080", "127.0.0.1", 8080),
        ("?", "192.0.2.7", 80),
    ] {
        let note = serde_json::from_value(json!({"data": {"80": forwarded}})).unwrap();
        assert_eq!(
            json!(address::outside(Some(&node), Some(&note))),
            json!({"ip": ip, "ports": [{"port": port, "protocol": "TCP"}]})
        );
    }
    assert_eq!(address::outside(None, None), None);
}
