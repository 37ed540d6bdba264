//! A node's backups and dumps in a storage outside it, and a fresh node that is restored from there.

use std::path::PathBuf;

use harness::{StorageServer, User};
use serde_json::{Value, json};

use super::Node;
use crate::Programs;

/// The node's own address, in its own network.
const ADDRESS: &str = "10.200.255.1:9000";

/// What a node has left in the storage.
pub struct Sent {
    folder: PathBuf,
    backup: String,
    /// A dump's file name and content.
    dump: (String, Vec<u8>),
}

pub fn serve(node: &Node, folder: &std::path::Path) -> StorageServer {
    StorageServer::start_in(&node.enter_network(), ADDRESS.into(), "s3", folder, &[])
}

pub fn connect(node: &Node, password: &str) -> harness::Run {
    let address = format!("http://{ADDRESS}/kontora");
    // No backup falls due by itself while the test runs.
    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12);
    node.ctl(&["хранилище", "подключить", "s3", &address])
        .arg(later.strftime("--в=%H:%M").to_string())
        .stdin(format!("{}\n{password}\n", StorageServer::USER))
}

pub fn copies(node: &Node) -> Vec<Value> {
    let listed = node.ctl(&["хранилище", "список", "-o", "json"]).ok();
    let listed: Value = serde_json::from_str(&listed).unwrap();
    listed["copies"].as_array().unwrap().clone()
}

fn trouble(node: &Node) -> Value {
    node.status_when("a status", |_| true)["troubles"]["storage"].take()
}

/// A dump each minute, of any infobase.
struct Schedule<'a> {
    user: &'a User,
    namespace: String,
}

impl<'a> Schedule<'a> {
    fn post(user: &'a User, node: &Node) -> Self {
        let base = node.get(&["infobases", "--all-namespaces"]).remove(0);
        let namespace = base["metadata"]["namespace"].as_str().unwrap().to_owned();
        let schedule = json!({
            "apiVersion": base["apiVersion"],
            "kind": "InfobaseBackup",
            "metadata": {"name": "naruzhu", "namespace": namespace},
            "spec": {"ИнформационнаяБаза": base["metadata"]["name"], "Расписание": "* * * * *"},
        });
        (user
            .kubectl(&["apply", "-f", "-"])
            .stdin(schedule.to_string()))
        .ok();
        Self { user, namespace }
    }

    fn kubectl(&self, words: &[&str]) -> String {
        let run = self.user.kubectl(words);
        run.arg("-n").arg(&self.namespace).ok()
    }

    fn until(&self, ready: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let patience = std::time::Duration::from_secs(400);
        harness::eventually_within(patience, "the schedule of dumps", || {
            let text = self.kubectl(&["get", "infobasebackup/naruzhu", "-o=json"]);
            let status = serde_json::from_str::<Value>(&text).unwrap()["status"].take();
            match status["conditions"][0]["status"] == ready && is_wanted(&status) {
                true => Ok(status),
                false => Err(status.to_string()),
            }
        })
    }

    /// Gives the name and the content of the first dump that arrives.
    fn end(self) -> (String, Vec<u8>) {
        let status = self.until("True", |status| status["ВХранилище"].is_string());
        self.kubectl(&["delete", "infobasebackup/naruzhu", "--cascade=foreground"]);
        let all = self.kubectl(&["get", "secrets,jobs,pods", "-o=json"]);
        assert!(!all.contains("storage.json") && !all.contains(StorageServer::PASSWORD));
        let file = status["ВХранилище"].as_str().unwrap();
        let file = file.rsplit('/').next().unwrap().to_owned();
        let download = ["скачать", &file, "-n", &self.namespace, "--выход=sent.dt"];
        self.user.ctl(&download).ok();
        (file, std::fs::read(self.user.path("sent.dt")).unwrap())
    }
}

impl Sent {
    /// It leaves the node with no storage.
    pub fn by(user: &User, node: &Node) -> Self {
        user.ctl(&["настройки", "--без-прокси", ".firma.test"]).ok();
        let schedule = Schedule::post(user, node);
        let folder = user.path("storage");
        std::fs::create_dir_all(folder.join("kontora")).unwrap();
        let server = serve(node, &folder);
        let refusal = connect(node, "ne-tot").fails();
        assert!(refusal.contains("не принимает имя и пароль"), "{refusal}");
        let refusal = node.ctl(&["копия", "--в-хранилище"]).fails();
        assert!(refusal.contains("хранилище не подключено"), "{refusal}");
        connect(node, StorageServer::PASSWORD).ok();
        assert!(copies(node).iter().all(|copy| copy["file"].is_string()));

        drop(server);
        let refusal = node.ctl(&["копия", "--в-хранилище"]).fails();
        assert!(refusal.contains("нет связи с хранилищем"), "{refusal}");
        assert!(trouble(node).to_string().contains("cannot reach"));

        schedule.until("False", |status| {
            (status["Сообщение"].as_str())
                .is_some_and(|text| text.contains("нет связи с хранилищем"))
        });

        let _server = serve(node, &folder);
        connect(node, StorageServer::PASSWORD).ok();
        let dump = schedule.end();
        // As if a day had gone by.
        let file = user.path("node/sandbox/var/lib/node/storage.json");
        let mut settings: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(25);
        settings["last"] = yesterday.to_string().into();
        std::fs::write(file, settings.to_string()).unwrap();
        let status = node.status_when("the daily backup", |status| {
            status["lastBackup"]["file"].is_string() && status["troubles"]["storage"].is_null()
        });
        let backup = status["lastBackup"]["file"].as_str().unwrap().to_owned();
        assert!(node.ctl(&["хранилище", "список"]).ok().contains(&backup));

        let (_, api) = (node.services().into_iter())
            .find(|(name, _)| name == "node-api")
            .unwrap();
        let peak = harness::mebibytes(api.parse().unwrap(), "VmHWM");
        println!("{peak} MiB to send {}", Value::from(copies(node)));
        assert!(peak < 150, "{peak} MiB");
        let log = node.ctl(&["журнал", "node-api"]).ok();
        assert!(!log.contains(StorageServer::PASSWORD), "{log}");
        harness::eventually("the node to be free", || {
            node.ctl(&["хранилище", "отключить"]).run().result()
        });
        Self {
            folder,
            backup,
            dump,
        }
    }

    /// `heir` has only the administrator's key.
    pub fn restore_onto(&self, heir: &User, node: &Node) {
        let server = serve(node, &self.folder);
        connect(node, StorageServer::PASSWORD).arg("--дней=9").ok();
        // As after a change of the password: the retention stays.
        let again = connect(node, StorageServer::PASSWORD).run().stderr;
        assert!(again.contains("дни (9)"), "{again}");
        let (file, content) = &self.dump;
        let dump = copies(node).into_iter().find(|copy| copy["file"] == *file);
        let dump = dump.unwrap()["name"].as_str().unwrap().to_owned();
        node.ctl(&["копия", "--из-хранилища", &dump, "--выход=back.dt"])
            .ok();
        assert!(std::fs::read(heir.path("back.dt")).unwrap() == *content);
        let refusal = node.ctl(&["восстановить", "--из-хранилища", &dump]).fails();
        assert!(refusal.contains("это выгрузка базы"), "{refusal}");

        let restore = ["восстановить", "--из-хранилища", &self.backup, "--заменить"];

        protocol::pki::Authority::open(&heir.path("another.pem"), "another").unwrap();
        let refusal = node.ctl(&restore).arg("--ключ-копии=another.pem").fails();
        assert!(refusal.contains("для другого администратора"), "{refusal}");
        let part = (self.folder).join(format!("kontora/assnetes/{}/000000", self.backup));
        let whole = std::fs::read(&part).unwrap();
        let mut damaged = whole.clone();
        damaged[whole.len() / 2] ^= 1;
        std::fs::write(&part, damaged).unwrap();
        let refusal = node.ctl(&restore).fails();
        assert!(
            refusal.contains("ничего не изменено: копия повреждена"),
            "{refusal}"
        );
        std::fs::write(&part, whole).unwrap();

        node.ctl(&["копия", "--из-хранилища", &self.backup, "--выход=fetched"])
            .ok();
        node.ctl(&["проверить", "fetched"]).ok();
        node.ctl(&restore).arg("--ждать").ok();
        let status = node.status_when("a status", |_| true);
        assert_eq!(status["lastBackup"]["file"], self.backup);
        assert!(status["troubles"]["storage"].is_null(), "{status}");

        // Each boot of a sandbox has a new network.
        drop(server);
        let _server = serve(node, &self.folder);
        let listed = node.ctl(&["хранилище", "список"]).ok();
        assert!(listed.contains("дни (9)"), "{listed}");

        // It is the same site and the same cluster, but another machine.
        harness::eventually("the site's settings", || {
            let kept = std::fs::read_to_string(heir.path("node/sandbox/var/lib/node/site.json"));
            kept.ok()
                .filter(|it| it.contains(".firma.test"))
                .ok_or("none")
        });
        node.ctl(&["копия", "--в-хранилище"]).ok();
        let series = |name: &str| name.split('/').next().unwrap().to_owned();
        let last = node.status_when("a status", |_| true)["lastBackup"]["file"].take();
        assert_ne!(series(last.as_str().unwrap()), series(&self.backup));
        assert!(copies(node).iter().any(|copy| copy["name"] == self.backup));

        let delete = ["хранилище", "удалить", &self.backup];
        assert!(node.ctl(&delete).fails().contains("пропадёт навсегда"));
        node.ctl(&delete).arg("--да").ok();
        assert!(copies(node).iter().all(|copy| copy["name"] != self.backup));
    }
}
