//! What a request to the API is about.

use http::Method;
use manifest::Dictionary;

use crate::kind::Kind;

/// The parts of a request's path. Those that it lacks are empty.
#[derive(Debug, Default)]
pub(crate) struct Target {
    pub api_version: String,
    pub namespace: String,
    pub plural: String,
    pub name: String,
    pub subresource: String,
}

impl Target {
    pub fn parse(path: &str) -> Self {
        let path = path.split('?').next().unwrap_or_default();
        let parts = Vec::from_iter(path.split('/').skip(1));
        let (api_version, rest) = match &parts[..] {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Self::default(),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status"] => ("", rest),
            ["namespaces", namespace, inner @ ..] if !inner.is_empty() => (*namespace, inner),
            _ => ("", rest),
        };
        let [plural, name, subresource] =
            [0, 1, 2].map(|at| rest.get(at).copied().unwrap_or_default().to_owned());
        Self {
            api_version,
            namespace: namespace.to_owned(),
            plural,
            name,
            subresource,
        }
    }

    pub fn kind(&self, dictionary: &Dictionary) -> Kind {
        Kind::of_resource(&self.api_version, &self.plural, dictionary)
    }

    /// The verb that RBAC sees.
    pub fn verb(&self, method: &Method) -> &'static str {
        match method.as_str() {
            "GET" if self.name.is_empty() => "list",
            "GET" => "get",
            "POST" => "create",
            "DELETE" => "delete",
            _ => "patch",
        }
    }
}
