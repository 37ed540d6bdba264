//! A node for tests, started as a user starts one.

use std::time::Duration;

use harness::{Process, User, eventually_within, free_port};
use serde_json::{Value, json};

use crate::Programs;

/// An emulated VM on a busy machine needs minutes for what the sandbox does in seconds.
pub const PATIENCE: Duration = Duration::from_secs(1200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runtime {
    Vm,
    Sandbox,
}

/// A running `1sctl демо` or `1sctl образ запустить`, with its state in the user's `node`.
pub struct Node<'a> {
    user: &'a User,
    launcher: Process,
    http_port: u16,
    /// The loopback port of Kubernetes' API.
    pub api_port: u16,
    /// The loopback address of the node's own API.
    pub address: String,
}

impl<'a> Node<'a> {
    /// The built-in appliance in a sandbox, with everything bought. The user's kubectl and our
    /// programs then talk to it. Pods can use the image `node.invalid/busybox`.
    pub fn demo(user: &'a User) -> Self {
        Self::launch(user, Runtime::Sandbox, &["демо", "--офлайн"]).ready()
    }

    /// Starts `command`, and does not wait.
    pub fn launch(user: &'a User, runtime: Runtime, command: &[&str]) -> Self {
        let https = format!("--порт-https={}", free_port());
        let window = format!("--порт-окна={}", free_port());
        Self::launch_by(user, runtime, user.ctl(command).arg(https).arg(window))
    }

    /// The same for a command that becomes the launcher, and takes its flags last.
    pub fn launch_by(user: &'a User, runtime: Runtime, command: harness::Run) -> Self {
        let runtime = match runtime {
            Runtime::Vm => "вм",
            Runtime::Sandbox => "песочница",
        };
        let [api, http, own] = [(); 3].map(|()| free_port().to_string());
        let flags = [
            "--среда",
            runtime,
            "--состояние",
            "node",
            "--порт-api",
            &api,
            "--порт-http",
            &http,
            "--порт-узла",
            &own,
        ];
        // A test can put a stand-in for a program into the user's `bin`.
        let path = std::env::var("PATH").unwrap();
        let path = format!("{}:{path}", user.path("bin").display());
        let launcher = flags.iter().fold(command, harness::Run::arg);
        let launcher = launcher.env("PATH", path).spawn();
        let address = format!("127.0.0.1:{own}");
        Self {
            user,
            launcher,
            address,
            http_port: http.parse().unwrap(),
            api_port: api.parse().unwrap(),
        }
    }

    /// Waits until everything is bought.
    pub fn ready(mut self) -> Self {
        self.wait_for("Узел работает");
        self
    }

    /// Waits until the launcher prints `text`, which must come after the API has answered.
    pub fn wait_for(&mut self, text: &str) {
        eventually_within(PATIENCE, text, || {
            let (ended, log) = (self.launcher.exited(), self.log());
            assert!(
                ended.is_none() || log.contains(text),
                "the launcher has ended:\n{log}"
            );
            assert!(
                !log.contains(" завершилась ("),
                "a service has failed:\n{log}"
            );
            if log.contains(text) { Ok(()) } else { Err(log) }
        });
        let kubeconfig = self.user.path("node/kubeconfig");
        if kubeconfig.exists() {
            self.user.use_kubeconfig(&kubeconfig);
        }
    }

    /// `1sctl узел` with these words. The user must be running no other node.
    pub fn ctl(&self, words: &[&str]) -> harness::Run {
        self.user.ctl(&[&["узел"], words].concat())
    }

    /// Waits until the node's API gives a status that `is_wanted` likes.
    pub fn status_when(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually_within(PATIENCE, what, || {
            let text = self.ctl(&["состояние", "--вывод", "json"]).run().result();
            let status: Value = serde_json::from_str(&text.map_err(|run| run.stderr)?).unwrap();
            if is_wanted(&status) {
                Ok(status)
            } else {
                Err(status.to_string())
            }
        })
    }

    /// The loopback port that leads to the node's port 80.
    pub fn http_port(&self) -> u16 {
        self.http_port
    }

    /// The same for port 443, once the node is ready.
    pub fn https_port(&self) -> u16 {
        let log = self.log();
        let (_, rest) = log.split_once("Порт 443 узла: https://127.0.0.1:").unwrap();
        rest.lines().next().unwrap().parse().unwrap()
    }

    /// Once the node is ready.
    pub fn window(&self) -> harness::ServedWindow {
        harness::ServedWindow::of(&self.log())
    }

    /// All that the launcher has printed.
    pub fn log(&self) -> String {
        self.launcher.log()
    }

    /// Presses Ctrl-C, and requires a clean shutdown.
    pub fn stop(mut self) {
        let status = self.launcher.interrupt();
        let log = self.log();
        assert!(status.success() && log.contains("узел выключен"), "{log}");
        assert!(!log.contains("ещё занят"), "{log}");
    }

    /// The launcher's child: QEMU, or the process that holds a sandbox's namespaces.
    fn machine(&self) -> String {
        children(&self.launcher.id().to_string()).remove(0)
    }

    /// The same for one of its workers, which runs in a folder of that name.
    pub fn machine_of(&self, worker: &str) -> String {
        let is_it = |pid: &String| {
            std::fs::read_link(format!("/proc/{pid}/cwd"))
                .is_ok_and(|folder| folder.iter().any(|part| part == worker))
        };
        children(&self.launcher.id().to_string())
            .into_iter()
            .find(is_it)
            .unwrap()
    }

    /// The process id of a sandbox's init, on the host.
    pub fn init(&self) -> String {
        children(&self.machine()).remove(0)
    }

    /// The name and the process id on the host of each of a sandbox's services.
    pub fn services(&self) -> Vec<(String, String)> {
        let named = |pid: String| {
            let words = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
            let name = match words.split_once("\0internal\0") {
                Some((_, role)) => role.replace("node-purchase", "kubepkg"),
                None => words,
            };
            let name = name.split('\0').next()?.rsplit('/').next()?;
            (!name.is_empty() && !name.contains("-shim")).then(|| (name.to_owned(), pid))
        };
        children(&self.init())
            .into_iter()
            .filter_map(named)
            .collect()
    }

    /// Waits for the launcher to end by itself.
    pub fn wait_for_end(&mut self) -> std::process::ExitStatus {
        self.launcher.wait()
    }

    /// Kills the launcher of `disk.img` in a sandbox, and at once starts another that names no ports.
    pub fn replace_launcher(&mut self) {
        self.user
            .command("sh", &["-c", &format!("kill -KILL {}", self.launcher.id())])
            .ok();
        self.launcher.wait();
        let words = "образ запустить disk.img --среда песочница --состояние node".split(' ');
        self.launcher = self.user.ctl(&Vec::from_iter(words)).spawn();
    }

    /// Ends the node with no shutdown.
    pub fn cut_power(mut self) {
        self.user
            .command("sh", &["-c", &format!("kill -KILL {}", self.machine())])
            .ok();
        assert_eq!(self.launcher.wait().code(), Some(1));
    }

    /// The words that run a program of the host in a sandbox's network.
    pub fn enter_network(&self) -> Vec<String> {
        let inside = self.machine();
        let words = format!("nsenter --target={inside} --user --net --preserve-credentials");
        words.split(' ').map(str::to_owned).collect()
    }

    /// Objects as JSON.
    pub fn get(&self, what: &[&str]) -> Vec<Value> {
        let list = self
            .user
            .kubectl(&[&["get", "--output=json"], what].concat())
            .ok();
        let list: Value = serde_json::from_str(&list).unwrap();
        list["items"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![list])
    }

    /// Runs a shell script in a pod to its successful end, and gives its output. `volume` is
    /// mounted on `/data`.
    pub fn run_script(&self, name: &str, volume: Value, script: &str) -> String {
        let mut volume = volume;
        volume["name"] = json!("data");
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name},
            "spec": {
                "restartPolicy": "Never",
                "volumes": [volume],
                "containers": [{
                    "name": "script",
                    "image": "node.invalid/busybox",
                    "command": ["sh", "-ec", script],
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
                }],
            },
        });
        let kubectl = |words: &[&str]| self.user.kubectl(words);
        // A pod is refused until its namespace has a service account.
        eventually_within(PATIENCE, "the pod to be created", || {
            kubectl(&["apply", "-f", "-"])
                .stdin(pod.to_string())
                .run()
                .result()
        });
        let phase = eventually_within(PATIENCE, "the pod to end", || {
            let status = self.get(&["pod", name])[0]["status"].take();
            match status["phase"].as_str() {
                Some(phase @ ("Succeeded" | "Failed")) => Ok(phase.to_owned()),
                _ => Err(status),
            }
        });
        let output = kubectl(&["logs", name]).ok();
        assert_eq!(phase, "Succeeded", "{output}");
        kubectl(&["delete", "pod", name]).ok();
        output
    }
}

/// Those of all its threads.
fn children(pid: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    String::from_iter(lists)
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

impl Drop for Node<'_> {
    /// The node must be off before its folder is removed.
    fn drop(&mut self) {
        self.launcher.interrupt();
        if std::thread::panicking() {
            // The launcher shows nothing of the kernel's, such as a panic.
            let console = std::fs::read(self.user.path("node/console.log")).unwrap_or_default();
            let console = String::from_utf8_lossy(&console);
            let others = console.lines().filter(|line| !line.contains("[node "));
            others.for_each(|line| eprintln!("{}", line.escape_debug()));
        }
    }
}
