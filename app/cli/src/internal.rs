//! The executable as something other than a command for people: the node's init, the launcher's
//! helpers, the programs in our pods. These words are a private matter between an executable and
//! the images that it makes from itself.

use std::ffi::OsString;
use std::process::ExitCode;

use cluster::connect::in_pod;
use wording::{Language, Message, bail};

use crate::failure;

/// Plays the part that the arguments ask for, if they ask for one.
pub fn run() -> Option<ExitCode> {
    let arguments = Vec::from_iter(std::env::args_os());
    let outcome = match arguments.as_slice() {
        [own, ..] if own == "/init" && std::process::id() == 1 => node::Role::Initramfs.run(),
        // The controller's image is the same whichever program made it.
        [_, first, name, ..] if first == protocol::INTERNAL && name == "operator" => {
            return Some(crate::english::main_with(arguments.into_iter().skip(1)));
        }
        [_, first, name, rest @ ..] if first == protocol::INTERNAL && name == "1c" => {
            return Some(standin::run(rest));
        }
        // What it says goes into a document's status.
        [_, first, name, order] if first == protocol::INTERNAL && name == "send-file" => {
            components::use_tls();
            let outcome = send_file(&order.to_string_lossy());
            return Some(failure::report(Language::Russian, outcome));
        }
        [_, first, name, host] if first == protocol::INTERNAL && name == "window" => {
            components::use_tls();
            serve_window(&host.to_string_lossy())
        }
        [_, first, name, rest @ ..] if first == protocol::INTERNAL => {
            components::use_tls();
            let name = name.to_string_lossy();
            // What a launcher's helper says is shown to the user of 1sctl.
            if let Some(helper) = launcher::Helper::named(&name) {
                return Some(failure::report(Language::Russian, helper.run(rest)));
            }
            node::Role::named(&name).map_or_else(|| run_in_pod(&name, rest), node::Role::run)
        }
        _ => return None,
    };
    Some(failure::report(Language::English, outcome))
}

/// Each open page and each open dialog has a thread, and what they do is not waited for at the end.
fn serve_window(host: &str) -> Result<(), Message> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).max_blocking_threads(4096);
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(async {
        let window = window::Window::in_pod(host.parse().map_err(Message::quote)?).await?;
        window.serve(shutdown::stop_signal()?).await
    });
    runtime.shutdown_background();
    outcome
}

#[tokio::main(flavor = "current_thread")]
async fn send_file(order: &str) -> Result<(), Message> {
    offsite::pod::send(order).await
}

#[tokio::main(flavor = "current_thread")]
async fn run_in_pod(name: &str, arguments: &[OsString]) -> Result<(), Message> {
    match (name, arguments) {
        ("pause", []) => Ok(shutdown::pause().await?),
        ("ingress", [node]) => {
            Ok(shutdown::until_signal(ingress::run(in_pod()?, &node.to_string_lossy())).await?)
        }
        ("recorder", []) => {
            let client = in_pod()?;
            shutdown::until_signal(async {
                recorder::run(client).await;
                bail!("internal-watches-ended")
            })
            .await
        }
        ("volumes", [node, folder]) => {
            let (client, node) = (in_pod()?, node.to_string_lossy().into_owned());
            shutdown::until_signal(async {
                volumes::run(client, node, folder.into()).await;
                bail!("internal-watches-ended")
            })
            .await
        }
        _ => bail!("internal-unknown", name),
    }
}
