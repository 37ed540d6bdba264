//! People and their roles.
//!
//! A person is a Kubernetes user under their own name. Their kubeconfig holds the token of a service
//! account whose only right is to act as that user with the groups of their role. The account is
//! also the record of the person.

mod logins;
mod password;
mod roles;

use std::path::Path;

use cluster::connect::Endpoint;
use cluster::object::{list, text};
use cluster::{Apply, Cluster, Json, PEOPLE_NAMESPACE, Resource, View};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wording::{Context, Message, bail, ensure, message};

pub use self::logins::Login;
pub use self::password::Password;
pub use self::roles::Role;
use self::roles::{RBAC, binding};
use crate::Reporter;

/// The account's annotation that holds the [`Person`], as JSON.
const RECORD: &str = "assnetes.dev/person";
const LONGEST_NAME: usize = 100;
const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
const TOKEN_YEARS: i64 = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
    pub added: Timestamp,
    /// It is new each time, so a namesake never gets an earlier account's rights or tokens.
    account: String,
}

impl Person {
    /// Anyone's name but one that Kubernetes would take for a program's.
    pub fn new(name: &str, role: Role) -> Result<Self, Message> {
        let name = plain(name);
        let fits = (1..=LONGEST_NAME).contains(&name.chars().count())
            && name.contains(char::is_alphanumeric)
            && !name.contains(|c: char| c == ':' || c.is_control());
        ensure!(fits, "people-bad-name", name = format!("{name:?}"));
        let latin = String::from_iter(manifest::api_name(&name).chars().take(40));
        let unique = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self {
            account: format!("{}-{}", latin.trim_end_matches(['-', '.']), &unique[..12]),
            added: Timestamp::now()
                .round(jiff::Unit::Second)
                .unwrap_or_default(),
            name,
            role,
        })
    }

    /// What tells this person from an earlier or a later namesake.
    pub fn account(&self) -> &str {
        &self.account
    }

    fn is_called(&self, name: &str) -> bool {
        comparable(&self.name) == comparable(name)
    }

    fn of_account(account: &Value) -> Option<Self> {
        serde_json::from_str(text(&account["metadata"]["annotations"][RECORD])).ok()
    }

    /// The account, and its right to act as this person. They are made in this order, and removed
    /// in the other.
    fn objects(&self) -> [Value; 3] {
        let name = format!("assnetes:person:{}", self.account);
        let rule = |resource: &str, names: Value| json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": ["impersonate"]});
        let subject =
            json!({"kind": "ServiceAccount", "name": self.account, "namespace": PEOPLE_NAMESPACE});
        [
            json!({
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {
                    "name": self.account,
                    "namespace": PEOPLE_NAMESPACE,
                    "annotations": {RECORD: json!(self).to_string()},
                },
                "automountServiceAccountToken": false,
            }),
            json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": "ClusterRole",
                "metadata": {"name": name},
                "rules": [rule("users", json!([self.name])), rule("groups", json!(self.role.groups()))],
            }),
            binding(&name, &name, vec![subject]),
        ]
    }

    fn kubeconfig(&self, endpoint: &Endpoint, token: &str) -> Value {
        let mut context = json!({"cluster": "assnetes", "user": self.account});
        if let Role::BaseOperator { namespace } = &self.role {
            context["namespace"] = namespace.as_str().into();
        }
        let user = json!({"token": token, "as": self.name, "as-groups": self.role.groups()});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.account,
            "contexts": [{"name": self.account, "context": context}],
            "users": [{"name": self.account, "user": user}],
            "clusters": [{"name": "assnetes", "cluster": endpoint}],
        })
    }
}

/// It is the same for all spellings of one person's name.
pub fn comparable(name: &str) -> String {
    bsl::fold(&plain(name))
}

fn plain(name: &str) -> String {
    let name = bsl::compose(name);
    Vec::from_iter(name.split(' ').filter(|word| !word.is_empty())).join(" ")
}

fn accounts() -> Resource {
    Resource::new("v1", "ServiceAccount", "serviceaccounts", true)
}

/// The people of one cluster.
pub struct People(Cluster);

impl People {
    pub fn of(client: kube::Client) -> Self {
        Self(Cluster::new(client, "1sctl"))
    }

    /// In the order of their names.
    pub async fn list(&self) -> Result<Vec<Person>, Message> {
        let all = self.0.list_json(&accounts(), PEOPLE_NAMESPACE, &[]).await?;
        let mut people = Vec::from_iter(all.iter().filter_map(Person::of_account));
        people.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(people)
    }

    /// Writes the person's kubeconfig to `file`, which must be new. After a failure there is no person.
    pub async fn add(
        &self,
        person: &Person,
        endpoint: &Endpoint,
        file: &Path,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        ensure!(!file.exists(), "people-file-exists", file);
        let hand_over = async {
            let token = self.lasting_token(person, reporter).await?;
            let kubeconfig = person.kubeconfig(endpoint, &token);
            Ok(userfiles::write_private(file, format!("{kubeconfig:#}\n"))?)
        };
        self.admit(person, hand_over).await
    }

    /// The same for one who will only use the window.
    pub async fn add_with_password(
        &self,
        person: &Person,
        password: &Password,
    ) -> Result<(), Message> {
        self.admit(person, self.set_password(person, password))
            .await
    }

    /// `hand_over` gives them their way in.
    async fn admit(
        &self,
        person: &Person,
        hand_over: impl Future<Output = Result<(), Message>>,
    ) -> Result<(), Message> {
        let name = &person.name;
        ensure!(self.find(name).await?.is_none(), "people-exists", name);
        self.refuse_bound(name).await?;
        let admitted = async {
            self.grant(person).await?;
            hand_over.await
        };
        let outcome = admitted.await;
        if outcome.is_err() {
            // What stays is listed, and can be removed.
            let _ = self.revoke(person).await;
        }
        outcome
    }

    /// Writes the person's account and all that gives it its role. It can be repeated.
    pub async fn grant(&self, person: &Person) -> Result<(), Message> {
        self.install_roles().await?;
        self.0.ensure_namespace(PEOPLE_NAMESPACE).await?;
        if let Role::BaseOperator { namespace } = &person.role {
            self.0.ensure_namespace(namespace).await?;
            self.apply(&roles::namespace_binding(namespace)).await?;
        }
        for object in person.objects() {
            self.apply(&object).await?;
        }
        Ok(())
    }

    pub async fn find(&self, name: &str) -> Result<Option<Person>, Message> {
        Ok((self.list().await?.into_iter()).find(|person| person.is_called(name)))
    }

    /// The same, for one who should be there.
    pub async fn named(&self, name: &str) -> Result<Person, Message> {
        let people = self.list().await?;
        if let Some(person) = people.iter().find(|person| person.is_called(name)) {
            return Ok(person.clone());
        }
        match userfiles::nearest(name, people.iter().map(|person| &person.name)) {
            Some(near) => bail!("people-absent-near", name, near),
            None => bail!("people-absent", name),
        }
    }

    /// Their kubeconfig and their sessions are refused from the next request on.
    pub async fn remove(&self, name: &str) -> Result<(), Message> {
        self.named(name).await?;
        for person in self.list().await?.iter().filter(|it| it.is_called(name)) {
            self.revoke(person).await?;
        }
        Ok(())
    }

    /// Gives the roles the rights that this program defines.
    pub async fn install_roles(&self) -> Result<(), Message> {
        for object in roles::objects() {
            self.apply(&object).await?;
        }
        Ok(())
    }

    /// The API server remembers a good token for some seconds, so the right goes before the account.
    async fn revoke(&self, person: &Person) -> Result<(), Message> {
        self.0.delete(&person.password_path(), None).await?;
        for object in person.objects().iter().rev() {
            self.0.delete(&self.path(object).await?, None).await?;
        }
        Ok(())
    }

    /// A person would get, beside their role, whatever is bound to a user of that name.
    async fn refuse_bound(&self, name: &str) -> Result<(), Message> {
        let is_them = |subject: &Value| subject["kind"] == "User" && subject["name"] == name;
        for kind in ["ClusterRoleBinding", "RoleBinding"] {
            let resource = self.resource(&format!("{RBAC}/v1"), kind).await?;
            for binding in self.0.list_json(&resource, "", &[]).await? {
                let is_bound = list(&binding["subjects"]).iter().any(is_them);
                let binding = text(&binding["metadata"]["name"]);
                ensure!(!is_bound, "people-bound", name, kind, binding);
            }
        }
        Ok(())
    }

    /// The status of the request, with the token and its end.
    async fn token(&self, person: &Person, spec: Value) -> Result<Value, Message> {
        let path = accounts().path(PEOPLE_NAMESPACE, &person.account) + "/token";
        let request =
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
        Ok(self.0.create(&path, &request, Json).await?["status"].take())
    }

    async fn lasting_token(
        &self,
        person: &Person,
        reporter: &dyn Reporter,
    ) -> Result<String, Message> {
        let spec = json!({"expirationSeconds": YEAR.as_secs() * TOKEN_YEARS});
        let status = self.token(person, spec).await?;
        let until = text(&status["expirationTimestamp"]);
        if (until.parse::<Timestamp>()).is_ok_and(|end| end < person.added + YEAR) {
            reporter.warning(message!("people-short-token", until));
        }
        Ok(text(&status["token"]).to_owned())
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource, Message> {
        let discovery = self.0.discovery().await?;
        let resource = discovery.find(api_version, kind).cloned();
        resource.context(|| message!("people-old-cluster", kind))
    }

    async fn path(&self, object: &Value) -> Result<String, Message> {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        Ok(self.resource(api_version, kind).await?.path_of_json(object))
    }

    async fn apply(&self, object: &Value) -> Result<(), Message> {
        let how = Apply {
            force: true,
            dry_run: false,
            view: View::Metadata,
        };
        let path = self.path(object).await?;
        self.0.apply(&path, &object.to_string(), how).await?;
        Ok(())
    }
}
