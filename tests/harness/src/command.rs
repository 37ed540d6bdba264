//! Running programs as a user would.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::layers::SharedLayers;
use crate::{Process, tool};

/// Someone with an empty home folder, which is also where their commands run. They share the
/// machine's cache of components, so nothing is downloaded twice.
pub struct User {
    /// Dropped before the home folder.
    layers: Option<SharedLayers>,
    home: TempDir,
}

impl Default for User {
    fn default() -> Self {
        Self::new()
    }
}

impl User {
    /// A user with no kubeconfig, keys or price lists.
    pub fn new() -> Self {
        let home = tempfile::Builder::new().prefix("user-").tempdir().unwrap();
        let components = userfiles::folders::cache().join("components");
        let cache = home.path().join(".cache/assnetes");
        std::fs::create_dir_all(&components).unwrap();
        std::fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(components, cache.join("components")).unwrap();
        Self { home, layers: None }
    }

    /// The same for one who bakes appliances. They share the container layers that they build,
    /// since compressing those is most of a first bake.
    pub fn baker() -> Self {
        let mut user = Self::new();
        user.layers = Some(SharedLayers::lend(user.path(".cache/assnetes")));
        user
    }

    /// Their home folder.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A path under their home.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home().join(path)
    }

    /// Writes a file under their home, with its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Makes `kubeconfig` their `~/.kube/config`.
    pub fn use_kubeconfig(&self, kubeconfig: &Path) {
        self.write(".kube/config", std::fs::read(kubeconfig).unwrap());
    }

    /// A command of theirs. Of the test's environment it gets only the path and the trusted CAs.
    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.home()).env_clear();
        for name in ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "TMPDIR"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command.env("HOME", self.home()).env("LANG", "C.UTF-8");
        Run {
            command,
            input: Vec::new(),
        }
    }

    /// Stock kubectl.
    pub fn kubectl(&self, args: &[&str]) -> Run {
        self.command(tool("kubernetes-client", "kubectl"), args)
    }

    /// Stock Helm.
    pub fn helm(&self, args: &[&str]) -> Run {
        self.command(tool("kubernetes-helm", "helm"), args)
    }
}

/// A command that is ready to run.
#[must_use = "a command does nothing until it is run"]
pub struct Run {
    command: Command,
    input: Vec<u8>,
}

impl Run {
    /// Adds an argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// The command itself, for what this type does not offer.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Starts it in the background.
    pub fn spawn(mut self) -> Process {
        Process::spawn(&mut self.command)
    }

    /// Runs it to its end.
    pub fn run(mut self) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(&self.input).unwrap();
        input.rewind().unwrap();
        let output = self.command.stdin(input).output();
        let output = output.unwrap_or_else(|error| panic!("{:?}: {error}", self.command));
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs it, requires success, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        let args = format!("{:?}", Vec::from_iter(self.command.get_args()));
        let output = self.run();
        assert_eq!(output.code, 0, "{args} failed\n{output}");
        output.stdout
    }

    /// Runs it, requires exit code 1, and returns its standard error.
    #[track_caller]
    pub fn fails(self) -> String {
        let output = self.run();
        assert_eq!(output.code, 1, "expected a failure\n{output}");
        output.stderr
    }
}

/// A finished run. It displays whole, for snapshots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// The exit code, or -1 after a signal.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Standard output on success, for use with [`eventually`](crate::eventually).
    pub fn result(self) -> Result<String, Self> {
        if self.code == 0 {
            Ok(self.stdout)
        } else {
            Err(self)
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(f, "exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
