use harness::{Cluster, eventually};
use serde_json::Value;

#[test]
fn generated_schemas_are_those_of_the_api_server() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let get = |path: &str| -> Value {
        let text = eventually(path, || {
            user.kubectl(&["get", "--raw", path]).run().result()
        });
        serde_json::from_str(&text).unwrap()
    };
    let mut schemas = manifest::Schemas::default();
    schemas.add_openapi(&get("/openapi/v3/api/v1"));
    for group in get("/apis")["groups"].as_array().unwrap() {
        for version in group["versions"].as_array().unwrap() {
            let version = version["groupVersion"].as_str().unwrap();
            schemas.add_openapi(&get(&format!("/openapi/v3/apis/{version}")));
        }
    }
    crate::generated::assert_current("language/manifest/data/schemas.txt", &schemas.to_string());
}
