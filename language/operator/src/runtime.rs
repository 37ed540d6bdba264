//! One replica: checks and probes always, reconcilers and schedules while it leads.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admission::Routes;
use crate::api::{Api, has_code};
use crate::certificate::{Keeper, Presented};
use crate::check::Simulation;
use crate::install::{Runner, installed_twin};
use crate::kind::Kind;
use crate::leader::Election;
use crate::metrics::Metrics;
use crate::reconcile::{self, Mirror, Turns};
use crate::server::{self, Reply, reply};
use crate::{Clock, Error, Operator, schedule, text};

/// The field manager of what a replica installs.
pub(crate) const MANAGER: &str = "obrabotchik";

/// Where the replica runs.
#[derive(Debug, Clone)]
pub enum Placement {
    /// In a pod of a [`Package`](crate::Package), which has brought everything that it needs.
    Pod,
    /// Outside the cluster, as its administrator. The replica installs the kinds, the rights and
    /// the webhooks by itself, and removes the webhooks when it stops.
    Outside {
        /// `host:port` at which the API server reaches the checks, if not where they listen.
        advertised: Option<String>,
    },
}

/// The settings of a replica.
#[derive(Debug, Clone)]
pub struct Options {
    /// Replicas with one name and namespace share a lease and a certificate.
    pub name: String,
    /// Where those are kept.
    pub namespace: String,
    /// Where the replica runs.
    pub placement: Placement,
    /// Where checks are served.
    pub checks_address: SocketAddr,
    /// Where `/healthz`, `/readyz` and `/metrics` are served.
    pub probes_address: Option<SocketAddr>,
    /// Whether each schedule also runs when the replica begins to lead.
    pub schedules_at_start: bool,
    /// The time that handlers see.
    pub clock: Clock,
}

/// An operator with what its calls need.
pub(crate) struct Shared {
    pub operator: Operator,
    /// With the operator's own rights.
    pub api: Api,
    /// One for each reconciler, in their order.
    pub mirrors: Vec<Mirror>,
    pub turns: Turns,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub instance: String,
    /// What stands for the world outside in an operator's tests.
    pub simulation: Option<Arc<Simulation>>,
}

impl Shared {
    pub fn new(operator: Operator, api: Api, clock: Clock, metrics: Arc<Metrics>) -> Self {
        let reconcilers = operator.handlers.reconcilers.iter();
        Self {
            mirrors: reconcilers
                .map(|own| Mirror::new(own.kind.clone()))
                .collect(),
            turns: Turns::default(),
            instance: String::new(),
            simulation: None,
            operator,
            api,
            clock,
            metrics,
        }
    }
}

/// Runs `operators` until `stop` completes. Trouble with the cluster after the start is logged and
/// outlived. The process must have a default rustls provider.
pub async fn run(
    client: kube::Client,
    operators: Vec<Operator>,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    Operator::check_together(&operators)?;
    crate::memory::limit(&options.placement);
    let (name, namespace) = (
        crate::folder::word(&options.name),
        manifest::api_name(&options.namespace),
    );
    let (api, runner) = (
        Api::new(client),
        Runner {
            name: &name,
            namespace: &namespace,
        },
    );
    let has_checks = operators
        .iter()
        .any(|operator| !operator.handlers.checks.is_empty());
    let checks = listen(Some(options.checks_address).filter(|_| has_checks)).await?;
    let probes = listen(options.probes_address).await?;
    let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| name.clone());
    let (host, instance, spare) = match &options.placement {
        // A pod's name is unique, and lets a restarted container take its lease back at once.
        Placement::Pod => (format!("{name}.{namespace}.svc"), machine, None),
        Placement::Outside { advertised } => {
            let own = checks
                .as_ref()
                .and_then(|listener| listener.local_addr().ok());
            let authority = advertised
                .clone()
                .unwrap_or_else(|| own.unwrap_or(options.checks_address).to_string());
            let parsed: http::uri::Authority = authority.parse().map_err(|_| {
                Error::Invalid(format!(
                    "адрес проверок пишется как узел:порт, а не «{authority}»"
                ))
            })?;
            let objects = runner.objects(&operators, Some(&format!("https://{parsed}")));
            refuse_twins(&api, &operators).await?;
            install(&api, &objects).await?;
            (
                parsed.host().trim_matches(['[', ']']).to_owned(),
                format!("{machine}_{}", uuid::Uuid::new_v4().simple()),
                objects
                    .into_iter()
                    .find(|object| object["kind"] == "ValidatingWebhookConfiguration"),
            )
        }
    };

    let metrics = Arc::new(Metrics::new());
    let share = |operator: Operator| {
        let api = api.as_user(&operator.user());
        Arc::new(Shared {
            instance: instance.clone(),
            ..Shared::new(operator, api, options.clock.clone(), metrics.clone())
        })
    };
    let operators = Vec::from_iter(operators.into_iter().map(share));
    let mut tasks = JoinSet::new();
    for shared in &operators {
        for index in 0..shared.mirrors.len() {
            let shared = shared.clone();
            tasks.spawn(async move { shared.mirrors[index].follow(&shared.api).await });
        }
    }
    let configuration = format!(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}",
        runner.global_name()
    );
    let presented = checks.map(|listener| {
        let (presented, routes) = (Presented::default(), Arc::new(Routes::new(&operators)));
        let secret = format!("/api/v1/namespaces/{namespace}/secrets/{}", runner.secret());
        tasks.spawn(
            Keeper {
                api: api.clone(),
                secret,
                configuration: configuration.clone(),
                spare,
                host,
                presented: presented.clone(),
            }
            .keep(),
        );
        tasks.spawn(server::serve(
            listener,
            Some(presented.clone()),
            move |request| routes.clone().answer(request),
        ));
        presented
    });
    let health = Arc::new(Health {
        operators: operators.clone(),
        presented,
        metrics: metrics.clone(),
    });
    if let Some(listener) = probes {
        let health = health.clone();
        tasks.spawn(server::serve(listener, None, move |request| {
            let health = health.clone();
            async move { health.answer(request.uri().path()).await }
        }));
    }
    tasks.spawn(health.announce());

    let election = Election {
        api: api.clone(),
        path: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"),
        candidate: instance,
    };
    tokio::select! {
        () = stop => {}
        () = campaign(&election, &operators, &metrics, options.schedules_at_start) => {}
    }
    election.resign().await;
    // This frees the addresses, and keeps this replica's keeper from putting the configuration back.
    tasks.shutdown().await;
    if has_checks && matches!(options.placement, Placement::Outside { .. }) {
        api.delete(&configuration, Value::Null)
            .await
            .map_err(|cause| Error::Cluster {
                step: "снять проверки".into(),
                source: cause.into(),
            })?;
    }
    Ok(())
}

async fn listen(address: Option<SocketAddr>) -> Result<Option<TcpListener>, Error> {
    let Some(address) = address else {
        return Ok(None);
    };
    let bound = match TcpListener::bind(address).await {
        // A kernel may have no IPv6.
        Err(_) if address.ip().is_unspecified() => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    bound.map(Some).map_err(|cause| {
        Error::Invalid(format!(
            "не удалось занять адрес {address}: {cause}; выберите другой"
        ))
    })
}

/// A replica outside would overwrite the kinds and the role of one in a pod, and both would post.
async fn refuse_twins(api: &Api, operators: &[Operator]) -> Result<(), Error> {
    let roles = api
        .get("/apis/rbac.authorization.k8s.io/v1/clusterroles")
        .await
        .map_err(|cause| Error::Cluster {
            step: "узнать, какие обработки уже установлены".into(),
            source: cause.into(),
        })?;
    for operator in operators {
        if let Some(twin) = installed_twin(operator, crate::items(&roles["items"])) {
            return Err(Error::Invalid(format!(
                "обработку «{}» нельзя запустить: её имя или виды заняты обработкой «{twin}», \
                 которая установлена в кластере пакетом. Проверьте свою без кластера командой \
                 «1sctl проверить», возьмите другой кластер или спишите пакет",
                operator.title
            )));
        }
    }
    Ok(())
}

async fn install(api: &Api, objects: &[Value]) -> Result<(), Error> {
    for object in objects {
        let failed = |cause: kube::Error| Error::Cluster {
            step: format!(
                "записать {} {}",
                Kind::of(object).title(),
                text(&object["metadata"]["name"])
            ),
            source: cause.into(),
        };
        api.apply(object, MANAGER).await.map_err(failed)?;
    }
    for definition in objects
        .iter()
        .filter(|object| object["kind"] == "CustomResourceDefinition")
    {
        let kind = Kind::new(
            &format!("{}/v1", crate::GROUP),
            text(&definition["spec"]["names"]["kind"]),
        );
        // A kind that is still not served after this is reported by its watch.
        for _ in 0..100 {
            if !api
                .discover(&kind)
                .await
                .is_err_and(|error| has_code(&error, 404))
            {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

/// Leads whenever it can. The end of a term also ends the calls in progress.
async fn campaign(
    election: &Election,
    operators: &[Arc<Shared>],
    metrics: &Metrics,
    at_once: bool,
) {
    loop {
        let began = election.win().await;
        tracing::info!("монопольный режим установлен");
        metrics.leader.set(1);
        let (mut work, term) = (JoinSet::new(), CancellationToken::new());
        let _ends_with_the_term = term.drop_guard_ref();
        for shared in operators {
            for index in 0..shared.mirrors.len() {
                work.spawn(reconcile::lead(shared.clone(), index, term.clone()));
            }
            for index in 0..shared.operator.handlers.schedules.len() {
                work.spawn(schedule::keep(shared.clone(), index, at_once, term.clone()));
            }
        }
        election.hold(began).await;
        metrics.leader.set(0);
        tracing::warn!("монопольный режим потерян; работают только проверки");
    }
}

struct Health {
    operators: Vec<Arc<Shared>>,
    presented: Option<Presented>,
    metrics: Arc<Metrics>,
}

impl Health {
    /// A replica is ready when it sees its objects and can answer checks, whether or not it leads.
    fn is_ready(&self) -> bool {
        let mut mirrors = self.operators.iter().flat_map(|shared| &shared.mirrors);
        mirrors.all(Mirror::is_filled)
            && self
                .presented
                .as_ref()
                .is_none_or(|presented| presented.read().unwrap().is_some())
    }

    async fn until_ready(&self) {
        while !self.is_ready() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn announce(self: Arc<Self>) {
        self.until_ready().await;
        let titles = Vec::from_iter(
            self.operators
                .iter()
                .map(|shared| shared.operator.title.as_str()),
        );
        tracing::info!("обработки запущены: {}", titles.join(", "));
    }

    async fn answer(&self, path: &str) -> Reply {
        if path == "/readyz" {
            // A probe that comes a moment early should not cost the pod a whole period.
            let _ = tokio::time::timeout(Duration::from_secs(3), self.until_ready()).await;
        }
        match path {
            "/readyz" if !self.is_ready() => {
                reply(StatusCode::SERVICE_UNAVAILABLE, "text/plain", "starting")
            }
            "/readyz" | "/healthz" => reply(StatusCode::OK, "text/plain", "ok"),
            "/metrics" => reply(
                StatusCode::OK,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                self.metrics.text(),
            ),
            _ => reply(
                StatusCode::NOT_FOUND,
                "text/plain",
                "there are /healthz, /readyz and /metrics",
            ),
        }
    }
}
