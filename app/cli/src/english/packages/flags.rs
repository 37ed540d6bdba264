//! Flags that several package commands have.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use kubepkg::Access;
use kubepkg::api::{GoDuration, SecretRef};

use crate::shop::adopting::Allowed;
use crate::shop::buying::Wish;
use crate::shop::{DEFAULT_WAIT, Manner};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

#[derive(Args, Default)]
pub struct Output {
    /// The form of the listing
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

impl Output {
    pub fn json(&self) -> bool {
        self.output == Format::Json
    }
}

#[derive(Args)]
struct Waiting {
    /// Wait for the result, show progress, and fail with the cause
    #[arg(long)]
    wait: bool,
    /// How long to wait, 15m by default; implies --wait
    #[arg(long, value_name = "DURATION")]
    timeout: Option<GoDuration>,
}

impl Waiting {
    fn limit(&self) -> Option<Duration> {
        self.timeout
            .map(|timeout| timeout.0)
            .or(self.wait.then_some(DEFAULT_WAIT))
    }
}

#[derive(Args)]
pub struct Asking {
    /// Do not ask before making changes
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl From<Asking> for Manner {
    fn from(flags: Asking) -> Self {
        Self {
            yes: flags.yes,
            wait: flags.waiting.limit(),
        }
    }
}

#[derive(Args)]
pub struct AllowFlags {
    /// Accept that objects which the package lacks are deleted
    #[arg(long = "allow-delete")]
    delete: bool,
    /// Accept that pods are restarted or stopped
    #[arg(long = "allow-restart")]
    restart: bool,
    /// Accept that Secrets' data is overwritten
    #[arg(long = "allow-overwrite")]
    overwrite: bool,
}

impl From<AllowFlags> for Allowed {
    fn from(
        AllowFlags {
            delete,
            restart,
            overwrite,
        }: AllowFlags,
    ) -> Self {
        Self {
            delete,
            restart,
            overwrite,
        }
    }
}

#[derive(Args)]
pub struct WishFlags {
    /// NAME or NAME@CONSTRAINT, such as podinfo@~6.5
    #[arg(required_unless_present = "from", value_name = "PACKAGE")]
    packages: Vec<String>,
    /// This build of the version, instead of the highest
    #[arg(long, value_name = "N")]
    build: Option<u32>,
    /// The variant to install
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Take the packages from this repository only
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    /// Do without this requirement
    #[arg(long, value_name = "PACKAGE")]
    without: Vec<String>,
    /// Build the recipe in this folder and install that, without publishing it
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Values from a YAML file, or - for standard input; they are laid over the earlier ones
    #[arg(long = "values", short = 'f', value_name = "FILE")]
    values_files: Vec<PathBuf>,
    /// Set values as Helm does: a.b=1,c[0]=x,d={p,q}
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Like --set, but every value is a string
    #[arg(long, value_name = "NAME=VALUE")]
    set_string: Vec<String>,
    /// Drop the earlier values first
    #[arg(long)]
    reset_values: bool,
    /// The component that the values are for, if the package has several
    #[arg(long, value_name = "NAME")]
    component: Option<String>,
}

impl From<WishFlags> for Wish {
    fn from(flags: WishFlags) -> Self {
        let WishFlags {
            packages,
            build,
            variant,
            repository,
            without,
            from,
            values_files,
            set,
            set_string,
            reset_values,
            component,
        } = flags;
        Self {
            packages,
            build,
            variant,
            repository,
            without,
            from,
            component,
            values_files,
            set,
            set_string,
            reset_values,
            ..Self::default()
        }
    }
}

#[derive(Args)]
pub struct AccessFlags {
    /// Pull charts from this registry path instead of their own addresses
    #[arg(long, value_name = "HOST/PATH")]
    mirror: Option<String>,
    /// A Docker config file with registry logins
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
    /// A Secret of type dockerconfigjson with registry logins
    #[arg(long, value_name = "NAMESPACE/NAME")]
    registry_secret: Vec<SecretRef>,
    /// Trust the certificate authorities in this PEM file too
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,
    /// Reach this registry without TLS
    #[arg(long, value_name = "HOST[:PORT]")]
    plain_http_registry: Vec<String>,
    /// Reach every registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl From<AccessFlags> for Access {
    fn from(flags: AccessFlags) -> Self {
        Self {
            plain_http_registries: flags.plain_http_registry,
            plain_http: flags.plain_http,
            registry_config: flags.registry_config,
            registry_secrets: flags.registry_secret,
            ca_files: flags.ca_file,
            mirror: flags.mirror,
        }
    }
}
