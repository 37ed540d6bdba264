//! Who gets into the window that a node serves. The stories in a browser are in the soak.

use harness::{ServedWindow, User, eventually};
use protocol::pki::Authority;
use serde_json::Value;

use super::Node;
use super::administration::KEY;
use super::web::{answer, browser};
use crate::Programs;

const PASSWORD: &str = "лошадь не ест овса";

pub fn admits_only_its_people(user: &User, node: &Node) {
    let window = node.window();
    strangers_get_only_the_entrance(node, &window);
    let key = std::fs::read_to_string(user.path(KEY)).unwrap();
    let foreign = Authority::generate_administrators().unwrap();
    for (key, password, cause) in [
        (&*foreign, PASSWORD, "не признаёт этот ключ"),
        ("ssh-rsa AAAA", PASSWORD, "не ключ восстановления"),
        (&key, "123", "от 10 до 200"),
    ] {
        let refusal = window.enter_by_key(key, "Сисадмин", password).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let from_notepad = key.replace('\n', "\r\n");
    let admin = window
        .enter_by_key(&from_notepad, "Сисадмин", PASSWORD)
        .unwrap();
    says(window.post(&admin, "/node", &[]), 200, "kube-apiserver");
    says(
        window.post(&admin, "/do/node-add", &[]),
        200,
        "Такой страницы нет",
    );
    shows_the_sites_time(user, &window, &admin);
    a_sent_manifest_reads_no_file_of_the_pod(&window, &admin);
    the_cluster_and_the_node_enforce_a_role(user, node, &window, &admin);

    let again = window.log_in("сисадмин ", PASSWORD).unwrap();
    window.post(&again, "/entrance/leave", &[]);
    says(window.post(&again, "/jobs", &[]), 401, "Войдите снова");
    says(
        window.post(&admin, "/jobs", &[]),
        200,
        "Длительные операции",
    );
    guessing_is_slowed(&window);
    // The way back for one who has forgotten the password, or is kept out by a guesser.
    let renewed = window.enter_by_key(&key, "Сисадмин", "другой длинный пароль");
    assert_eq!(window.post(&renewed.unwrap(), "/jobs", &[]).0, 200);
    assert_eq!(window.post(&admin, "/jobs", &[]).0, 401);

    let pod = "--as=system:serviceaccount:assnetes-people:okno";
    for right in [
        ["impersonate", "users"],
        ["impersonate", "groups"],
        ["get", "secrets"],
    ] {
        let asked = user.kubectl(&[&["auth", "can-i", pod, "-A"], &right[..]].concat());
        assert_eq!(asked.run().stdout.trim(), "no", "{right:?}");
    }
    user.ctl(&["пользователь", "удалить", "Сисадмин"]).ok();
}

#[track_caller]
fn says((status, text): (u16, String), wanted: u16, part: &str) {
    assert!(status == wanted && text.contains(part), "{status} {text}");
}

fn strangers_get_only_the_entrance(node: &Node, window: &ServedWindow) {
    let origin = &window.origin;
    for path in [
        "/",
        "/frame",
        "/list?kind=Секрет",
        "/do/node-reboot",
        "/api/changes",
    ] {
        assert_eq!(window.post("null", path, &[]).0, 401, "{path}");
    }
    let frame = window.client.get(origin).send().unwrap();
    assert!(frame.headers().contains_key("content-security-policy"));
    assert!(!frame.headers().contains_key("set-cookie"));
    let site = format!("https://127.0.0.1:{}", node.https_port());
    let from_a_site = window.client.post(format!("{origin}/entrance/form"));
    assert!(answer(from_a_site.header("origin", &site)).starts_with("403"));
    assert!(answer(window.client.post(format!("{site}/entrance/form"))).starts_with("404"));
    let plain = answer(browser().get(origin.replace("https", "http")));
    assert!(plain.starts_with(&format!("307 {origin}/ ")), "{plain}");
}

fn shows_the_sites_time(user: &User, window: &ServedWindow, admin: &str) {
    let people = user.ctl(&["пользователь", "список", "-o=json"]).ok();
    let people: Vec<Value> = serde_json::from_str(&people).unwrap();
    let person = people.iter().find(|it| it["name"] == "Сисадмин").unwrap();
    let added: jiff::Timestamp = person["added"].as_str().unwrap().parse().unwrap();
    let in_moscow = added.in_tz("Europe/Moscow").unwrap();
    let shown = in_moscow.strftime("%-H:%M:%S").to_string();
    says(window.post(admin, "/people", &[]), 200, &shown);
}

fn upload(window: &ServedWindow, token: &str, query: &str, content: &str) -> String {
    let request = window
        .client
        .put(format!("{}/api/upload?{query}", window.origin));
    answer(request.bearer_auth(token).body(content.to_owned()))
}

/// Starts a command, and gives its job's id once it asks.
fn asking(window: &ServedWindow, token: &str, command: &str) -> String {
    let (_, page) = window.post(token, &format!("/do/{command}"), &[]);
    let id = page.split_once("/job?id=").expect(&page).1[..32].to_owned();
    step(window, token, &id, "asking");
    id
}

fn step(window: &ServedWindow, token: &str, id: &str, wanted: &str) -> String {
    eventually(wanted, || match window.post(token, "/job", &[("id", id)]) {
        (_, page) if page.contains(&format!("data-step=\"{wanted}\"")) => Ok(page),
        (_, page) => Err(page),
    })
}

fn a_sent_manifest_reads_no_file_of_the_pod(window: &ServedWindow, admin: &str) {
    let send = |name: &str, text: &str| {
        let answer = upload(window, admin, &format!("name={name}"), text);
        answer.strip_prefix("200 ").expect(&answer).to_owned()
    };
    let text = "#Использовать \"/var/run/secrets/kubernetes.io/serviceaccount/token\"";
    let (ticket, id) = (send("a.bsl", text), asking(window, admin, "manifest"));
    let fields = [("id", &*id), ("question", "1"), ("Или файл", &ticket)];
    window.post(admin, "/do/answer", &fields);
    let page = step(window, admin, &id, "failed");
    assert!(
        page.contains("ведёт за пределы каталога") && !page.contains("eyJ"),
        "{page}"
    );
    let too_large = upload(window, admin, "name=a.dt&size=1000000000000000", "");
    assert!(too_large.contains("не хватит места"), "{too_large}");
}

fn the_cluster_and_the_node_enforce_a_role(
    user: &User,
    node: &Node,
    window: &ServedWindow,
    admin: &str,
) {
    let people = |words: &[&str]| user.ctl(&[&["пользователь"], words].concat()).ok();
    people(&["добавить", "Аудитор", "--роль=Наблюдатель"]);
    assert!(window.log_in("Аудитор", "").is_err());
    let password = people(&["пароль", "Аудитор"]);
    let stored = node.get(&[
        "secrets",
        "-n=assnetes-people",
        "--field-selector=type=Opaque",
    ]);
    // "$argon2id" in Base64.
    let is_hashed = |it: &Value| {
        it["data"]["hash"]
            .as_str()
            .unwrap()
            .starts_with("JGFyZ29uMmlk")
    };
    assert_eq!(Vec::from_iter(stored.iter().map(is_hashed)), [true, true]);

    let observer = window.log_in("Аудитор", &password).unwrap();
    let open = |path: &str| window.post(&observer, path, &[]);
    says(open("/user"), 200, "Аудитор");
    says(open("/list?kind=Услуга"), 200, "okno");
    says(open("/list?kind=Секрет"), 422, "Аудитор");
    says(open("/node"), 422, "только роли «Администратор»");
    let tables = ["А", "Б", "В", "Г", "Д", "Е", "Ж"].map(|it| format!("Кластер.Услуги КАК {it}"));
    let join = &*format!("ВЫБРАТЬ * ИЗ {}", tables.join(", "));
    says(
        window.post(&observer, "/query", &[("_text", join)]),
        200,
        "64 МиБ",
    );
    says(
        window.post(&observer, "/jobs", &[("a", ""); 1].repeat(100_001)),
        422,
        "100000 полей",
    );
    let reboot = asking(window, admin, "node-reboot");
    says(
        open(&format!("/do/answer?question=1&id={reboot}")),
        422,
        "не помнит",
    );
    assert!(upload(window, &observer, "name=a.dt", "a").starts_with("403"));
    the_node_takes_no_token_that_is_for_kubernetes(user, node);

    people(&["удалить", "Аудитор"]);
    assert_eq!(open("/jobs").0, 401);
    people(&[
        "добавить",
        "Аудитор",
        "--роль=Наблюдатель",
        "--выход=namesake",
    ]);
    assert!(window.log_in("Аудитор", &password).is_err());
    people(&["удалить", "Аудитор"]);
}

fn the_node_takes_no_token_that_is_for_kubernetes(user: &User, node: &Node) {
    let accounts = node.get(&["serviceaccounts", "-n=assnetes-people"]);
    let mut names = accounts
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap());
    let account = names.find(|name| name.starts_with("sisadmin-")).unwrap();
    let status = |flags: &[&str]| {
        let words = [&["create", "token", "-n=assnetes-people", account], flags].concat();
        let header = format!("authorization: Bearer {}", user.kubectl(&words).ok().trim());
        let address = format!("https://{}/v1/status", node.address);
        let flags = [
            "-sk",
            "--noproxy",
            "*",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
        ];
        (user
            .command("curl", &flags)
            .arg("-H")
            .arg(header)
            .arg(address))
        .ok()
    };
    assert_eq!(
        [status(&[]), status(&["--audience=assnetes-node"])],
        ["401", "200"]
    );
}

/// The pause doubles, so some attempt comes within one however slow the machine is.
fn guessing_is_slowed(window: &ServedWindow) {
    let refusals = (0..12).map(|_| window.log_in("Сисадмин", "наугад").unwrap_err());
    let wrong = refusals
        .take_while(|it| !it.contains("Слишком много"))
        .count();
    assert!((5..12).contains(&wrong), "{wrong}");
}
