//! One replica: checks and probes always, reconcilers and schedules while it leads.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use cluster::ApiError;
use cluster::lease::{Lease, Obstacle, Timing};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use webhook::{Keeper, News, Presented, TlsListener, configuration_path};

use crate::api::{Api, explain};
use crate::install::{Runner, installed_twin};
use crate::kind::Kind;
use crate::metrics::Metrics;
use crate::probes::Probes;
use crate::shared::Shared;
use crate::site::Site;
use crate::{Clock, Error, Operator, admission, reconcile, schedule, text};

const LEASE: Timing = Timing {
    duration: Duration::from_secs(30),
    renew_deadline: Duration::from_secs(25),
    period: Duration::from_secs(4),
};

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

/// Runs `operators` until `stop` completes. Trouble with the cluster after the start is logged and
/// outlived. The process must have a default rustls provider.
pub async fn run(
    client: kube::Client,
    operators: Vec<Operator>,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    Operator::check_together(&operators)?;
    crate::memory::limit(matches!(options.placement, Placement::Pod));
    let (name, namespace) = (
        crate::compiled::word(&options.name),
        manifest::api_name(&options.namespace),
    );
    let (api, runner) = (
        Api::new(client, Default::default()),
        Runner {
            name: &name,
            namespace: &namespace,
        },
    );
    let is_outside = matches!(options.placement, Placement::Outside { .. });
    let in_pod = runner.configurations(&operators, None);
    let checks = listen(Some(options.checks_address).filter(|_| !in_pod.is_empty())).await?;
    let probes = listen(options.probes_address).await?;
    let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| name.clone());
    let (host, instance, configurations) = match &options.placement {
        // A pod's name is unique, and lets a restarted container take its lease back at once.
        Placement::Pod => (format!("{name}.{namespace}.svc"), machine, in_pod),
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
            let url = format!("https://{parsed}");
            let objects = runner.objects(&operators, Some(&url));
            refuse_twins(&api, &operators).await?;
            install(&api, &objects).await?;
            (
                parsed.host().trim_matches(['[', ']']).to_owned(),
                format!("{machine}_{}", uuid::Uuid::new_v4().simple()),
                runner.configurations(&operators, Some(&url)),
            )
        }
    };

    let metrics = Arc::new(Metrics::new());
    let site = Site::default();
    let share = |operator: Operator| {
        let api = api.as_operator(&operator);
        Arc::new(Shared {
            instance: instance.clone(),
            site: site.clone(),
            ..Shared::new(operator, api, options.clock.clone(), metrics.clone())
        })
    };
    let operators = Vec::from_iter(operators.into_iter().map(share));
    let mut tasks = JoinSet::new();
    tasks.spawn(site.clone().follow(api.cluster.clone()));
    for shared in &operators {
        for index in 0..shared.mirrors.len() {
            let shared = shared.clone();
            tasks.spawn(async move { shared.mirrors[index].follow(&shared.api).await });
        }
    }
    let presented = checks.map(|listener| {
        let presented = Presented::default();
        let secret = format!("/api/v1/namespaces/{namespace}/secrets/{}", runner.secret());
        tasks.spawn(
            Keeper {
                cluster: api.cluster.clone(),
                secret,
                configurations: configurations.clone(),
                // Outside the cluster, another replica that stops removes the configurations.
                puts_back: is_outside,
                host,
                presented: presented.clone(),
            }
            .keep(|news| match news {
                News::Issued => tracing::info!("выпущен сертификат проверок"),
                News::Failed(error) => tracing::warn!(
                    "сертификат проверок не обновлён: {}",
                    crate::with_causes(error)
                ),
            }),
        );
        let listener = TlsListener::new(listener, presented.clone());
        let server = axum::serve(listener, admission::router(&operators));
        tasks.spawn(async { drop(server.await) });
        presented
    });
    let health = Arc::new(Probes {
        operators: operators.clone(),
        presented,
        metrics: metrics.clone(),
    });
    if let Some(listener) = probes {
        let server = axum::serve(listener, health.clone().router());
        tasks.spawn(async { drop(server.await) });
    }
    tasks.spawn(health.announce());

    let lease = Lease {
        cluster: api.cluster.clone(),
        namespace,
        name,
        identity: instance,
        timing: LEASE,
    };
    let work = async {
        site.until_read().await;
        campaign(&lease, &operators, &metrics, options.schedules_at_start).await;
    };
    tokio::select! {
        () = stop => {}
        () = work => {}
    }
    lease.release().await;
    // This frees the addresses, and keeps this replica's keeper from putting the configuration back.
    tasks.shutdown().await;
    for configuration in configurations.iter().filter(|_| is_outside) {
        api.delete(&configuration_path(configuration), Value::Null)
            .await
            .map_err(|cause| Error::Cluster {
                step: "снять проверки".into(),
                cause,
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
            "не удалось занять адрес {address}: {}; выберите другой",
            wording::Message::from(cause).render(wording::Language::Russian)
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
            cause,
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
        let failed = |cause: ApiError| Error::Cluster {
            step: format!(
                "записать {} {}",
                Kind::of(object).title(&api.dictionary),
                text(&object["metadata"]["name"])
            ),
            cause,
        };
        api.apply(object).await.map_err(failed)?;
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
            if !api.discover(&kind).await.is_err_and(|error| error.is(404)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

/// Leads whenever it can. The end of a term also ends the calls in progress.
async fn campaign(lease: &Lease, operators: &[Arc<Shared>], metrics: &Metrics, at_once: bool) {
    loop {
        let tell = |obstacle: Obstacle<'_>| match obstacle {
            Obstacle::HeldBy(holder) => {
                tracing::info!("монопольный режим занят: работает {holder}")
            }
            Obstacle::Failed(error) => {
                tracing::warn!("монопольный режим не установлен: {}", explain(error))
            }
        };
        let began = lease.acquire(tell).await;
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
        let warn =
            |error: &ApiError| tracing::warn!("монопольный режим не продлён: {}", explain(error));
        warn(&lease.keep(began, warn).await);
        metrics.leader.set(0);
        tracing::warn!("монопольный режим потерян; работают только проверки");
    }
}
