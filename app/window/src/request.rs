//! What a view or a command is asked for, and in which cluster.

use std::sync::Arc;

use kubepkg::Manager;
use operations::infobases::Base;
use operations::known_clusters::{self, KnownCluster};
use operations::node::Node;
use operations::objects::{Connection, Object, ObjectKind};
use operations::people::{Person, Role};
use wording::{Context, Message, ensure, message};

use crate::clusters::Opened;
use crate::guard::Visitor;
use crate::params::{Params, address};
use crate::served::Served;
use crate::{App, Home};

/// The parameter that names the cluster.
pub const CLUSTER: &str = "at";

#[derive(Clone)]
pub struct Request {
    pub app: Arc<App>,
    /// The name of the view or the command.
    pub name: String,
    pub params: Params,
    pub visitor: Visitor,
    /// The browser's address, if an ingress has told it.
    pub caller: String,
}

impl std::ops::Deref for Request {
    type Target = Params;

    fn deref(&self) -> &Params {
        &self.params
    }
}

impl Request {
    /// The address of a view of the same cluster.
    pub fn link(&self, view: &str, params: &[(&str, &str)]) -> String {
        address(
            view,
            [(CLUSTER, self.get(CLUSTER))].iter().chain(params).copied(),
        )
    }

    /// The same for a command.
    pub fn command(&self, name: &str, params: &[(&str, &str)]) -> String {
        self.link(&format!("do/{name}"), params)
    }

    pub fn link_to_object(&self, object: &Object) -> String {
        let part = |key| cluster::object::text(&object.json["metadata"][key]);
        let kind = object.kind.word();
        self.link(
            "object",
            &[
                ("kind", &kind),
                ("ns", part("namespace")),
                ("name", part("name")),
            ],
        )
    }

    /// In a pod: the window, and who asks.
    pub fn served(&self) -> Option<(&Served, &Person)> {
        match (&self.app.home, &self.visitor.0) {
            (Home::Served(served), Some(person)) => Some((served, person)),
            _ => None,
        }
    }

    /// A pod's window has no launch list, and must not read or write one in the pod.
    pub fn require_local(&self) -> Result<(), Message> {
        ensure!(matches!(self.app.home, Home::Local(_)), "no-view");
        Ok(())
    }

    /// What the jobs and the connection of this visitor in this cluster are kept under.
    pub fn scope(&self) -> &str {
        self.served()
            .map_or(self.get(CLUSTER), |(_, person)| person.account())
    }

    pub fn known_clusters(&self) -> Result<Vec<KnownCluster>, Message> {
        self.require_local()?;
        known_clusters::all(cluster::connect::Options {
            kubeconfig: self.app.settings.kubeconfig.as_deref(),
            context: self.app.settings.context.as_deref(),
            ..Default::default()
        })
    }

    pub fn cluster(&self) -> Result<KnownCluster, Message> {
        let (name, all) = (self.get(CLUSTER), self.known_clusters()?);
        let found = all.into_iter().find(|known| known.name == name);
        found.context(|| message!("no-cluster", name))
    }

    async fn opened(&self) -> Result<Opened, Message> {
        if let Some(opened) = self.app.clusters.recent(self.scope()) {
            return Ok(opened);
        }
        let client = match self.served() {
            Some((served, person)) => served.client_of(person).await?,
            None => self.cluster()?.connect().await?.0,
        };
        Ok(self.app.clusters.open(self.scope(), client).await)
    }

    pub async fn client(&self) -> Result<kube::Client, Message> {
        Ok(self.opened().await?.client)
    }

    /// With no namespace chosen.
    pub async fn everywhere(&self) -> Result<Connection, Message> {
        Ok(self.opened().await?.connection)
    }

    /// With the namespace `ns` chosen, if there is one.
    pub async fn connection(&self) -> Result<Connection, Message> {
        let connection = self.everywhere().await?;
        Ok(match self.filled("ns") {
            Some(namespace) => connection.within(&manifest::api_name(namespace)),
            None => connection,
        })
    }

    pub async fn manager(&self) -> Result<Manager, Message> {
        Ok(Manager::find(self.client().await?, None).await?)
    }

    pub async fn node(&self) -> Result<Node, Message> {
        match self.served() {
            Some((served, person)) => served.node_as(person).await,
            None => self.cluster()?.find_node().await,
        }
    }

    /// Whether there is a [node](Self::node) that is worth asking.
    pub async fn has_node(&self) -> bool {
        match self.served() {
            Some((served, person)) => {
                person.role == Role::Administrator && served.ownership().await.is_some()
            }
            None => self.cluster().is_ok_and(|known| known.node.is_some()),
        }
    }

    /// The kind that the parameter `kind` names.
    pub async fn kind(&self) -> Result<(Connection, ObjectKind), Message> {
        let connection = self.connection().await?;
        let kind = connection.kind(self.get("kind")).await?;
        Ok((connection, kind))
    }

    /// The namespace and the name of each selected row, or else those in the address.
    pub fn selected(&self) -> Result<Vec<(&str, &str)>, Message> {
        let rows = self.all("_row").into_iter();
        let mut all = Vec::from_iter(rows.map(|row| row.split_once('/').unwrap_or(("", row))));
        if all.is_empty() {
            let name = self
                .filled("name")
                .context(|| message!("nothing-selected"))?;
            all.push((self.get("ns"), name));
        }
        Ok(all)
    }

    /// For a command that takes only one.
    fn selected_alone(&self) -> Result<(&str, &str), Message> {
        match self.selected()?[..] {
            [only] => Ok(only),
            _ => Err(message!("several-selected")),
        }
    }

    pub fn selected_name(&self) -> Result<&str, Message> {
        Ok(self.selected_alone()?.1)
    }

    /// Each of them, as an object of the [kind](Self::kind).
    pub async fn objects(&self) -> Result<Vec<(Connection, Object)>, Message> {
        let ((connection, kind), mut objects) = (self.kind().await?, Vec::new());
        for (namespace, name) in self.selected()? {
            let connection = connection.within(namespace);
            let object = connection.named(&kind, name).await?;
            objects.push((connection, object));
        }
        Ok(objects)
    }

    pub async fn object(&self) -> Result<(Connection, Object), Message> {
        self.selected_alone()?;
        Ok(self.objects().await?.remove(0))
    }

    pub async fn base(&self) -> Result<Base, Message> {
        let (namespace, name) = self.selected_alone()?;
        Base::find(&self.everywhere().await?.within(namespace), name).await
    }

    /// The API's name and the shown one of each object of a kind; none if they may not be read.
    pub async fn choices(&self, connection: &Connection, kind: &str) -> Vec<(String, String)> {
        let all =
            async { Ok::<_, Message>(connection.names(&connection.kind(kind).await?).await?) };
        let names = |object: Object| {
            let latin = cluster::object::text(&object.json["metadata"]["name"]);
            (latin.to_owned(), manifest::display_name(&object.json))
        };
        all.await
            .unwrap_or_default()
            .into_iter()
            .map(names)
            .collect()
    }

    /// Those of namespaces.
    pub async fn namespaces(&self, connection: &Connection) -> Vec<(String, String)> {
        match self.choices(connection, "Подразделение").await {
            none if none.is_empty() => {
                vec![(connection.namespace.clone(), connection.namespace.clone())]
            }
            all => all,
        }
    }
}
