//! The executable as something other than a command for people: the node's init, the launcher's
//! helpers, the programs in our pods. These words are a private matter between an executable and
//! the images that it makes from itself.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::failure;

/// Plays the part that the arguments ask for, if they ask for one.
pub fn run() -> Option<ExitCode> {
    let arguments = Vec::from_iter(std::env::args_os());
    let outcome = match arguments.as_slice() {
        [own, ..] if own == "/init" && std::process::id() == 1 => node::Role::Initramfs.run(),
        // The controller's image is the same whichever program made it.
        [_, first, name, ..] if first == node::layout::INTERNAL && name == "operator" => {
            return Some(crate::english::main_with(arguments.into_iter().skip(1)));
        }
        [_, first, name, rest @ ..] if first == node::layout::INTERNAL && name == "1c" => {
            return Some(standin::run(rest));
        }
        [_, first, name, rest @ ..] if first == node::layout::INTERNAL => {
            play(&name.to_string_lossy(), rest)
        }
        _ => return None,
    };
    Some(failure::report(wording::Language::English, outcome))
}

fn play(name: &str, arguments: &[OsString]) -> anyhow::Result<()> {
    components::use_tls();
    if let Some(role) = node::Role::named(name) {
        return role.run();
    }
    if let Some(helper) = builder::Helper::named(name) {
        return helper.run(arguments);
    }
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_all()
        .build()?
        .block_on(serve(name, arguments))
}

async fn serve(name: &str, arguments: &[OsString]) -> anyhow::Result<()> {
    match (name, arguments) {
        ("pause", []) => Ok(shutdown::pause().await?),
        ("ingress", [node]) => {
            let config = kube::Config::incluster().context("this runs only in a pod")?;
            let (client, node) = (config.try_into()?, node.to_string_lossy());
            Ok(shutdown::until_signal(ingress::run(client, &node)).await?)
        }
        ("volumes", [node, folder]) => {
            let config = kube::Config::incluster().context("this runs only in a pod")?;
            let (client, node) = (config.try_into()?, node.to_string_lossy().into_owned());
            shutdown::until_signal(async {
                volumes::run(client, node, folder.into()).await;
                bail!("the watches have ended")
            })
            .await
        }
        _ => bail!("there is no internal command {name} with these arguments"),
    }
}
