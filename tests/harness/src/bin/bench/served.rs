//! The window that a node serves: what it adds to a first boot, and its memory.

use std::path::Path;

use harness::{ServedWindow, User, mebibytes};

use crate::appliance::{Boot, READY, build};

const PEOPLE: usize = 20;
const ROUNDS: usize = 3;
const SANDBOX: &[&str] = &["--runtime", "sandbox"];
const PAGES: [&str; 8] = [
    "/frame",
    "/monitor-verdict",
    "/monitor-bases",
    "/monitor-resources",
    "/monitor-charts",
    "/list?kind=Развёртывание",
    "/events",
    "/balance",
];

pub fn run(ctl: &Path) {
    let user = User::new();
    build(&user, ctl, "without.img", &["--without", "okno"]);
    build(&user, ctl, "with.img", &[]);
    println!("First boot in the sandbox");
    for round in 1..=ROUNDS {
        let [without, with] = ["without.img", "with.img"]
            .map(|image| Boot::start(&user, ctl, image, round, SANDBOX).until(READY));
        println!(
            "  {without:.1} s without the window, {with:.1} s with it: {:.2}×",
            with / without
        );
    }
    let mut boot = Boot::start(&user, ctl, "with.img", 0, SANDBOX);
    boot.until(READY);
    let window = ServedWindow::of(&boot.log());
    let pod = user.command("pgrep", &["-n", "-f", "internal window"]).ok();
    let memory = |when: &str| {
        let figure = |name| mebibytes(pod.trim().parse().unwrap(), name);
        let [own, whole, peak] = ["RssAnon", "VmRSS", "VmHWM"].map(figure);
        println!(
            "  {when}: {own} MiB of its own, {whole} with the program's shared pages, {peak} at the peak"
        );
    };
    println!("The window's process");
    memory("idle");

    let tokens = Vec::from_iter((0..PEOPLE).map(|number| {
        let name = format!("person-{number}");
        user.command(ctl, &["user", "add", &name, "--role=administrator"])
            .ok();
        let password = user.command(ctl, &["user", "password", &name]).ok();
        window.log_in(&name, &password).unwrap()
    }));
    let watch = |token: &String| {
        let address = format!("{}/api/changes?kind=Развёртывание", window.origin);
        window
            .client
            .post(address)
            .bearer_auth(token)
            .send()
            .unwrap()
    };
    let watches = Vec::from_iter(tokens.iter().map(watch));
    std::thread::scope(|scope| {
        for token in &tokens {
            scope.spawn(|| {
                for page in PAGES.repeat(ROUNDS) {
                    let (status, text) = window.post(token, page, &[]);
                    assert_eq!(status, 200, "{page}: {text}");
                }
            });
        }
    });
    memory(&format!("{PEOPLE} people"));

    user.command("truncate", &["--size=2G", "large.dt"]).ok();
    let upload = (window.client).put(format!("{}/api/upload?name=large.dt", window.origin));
    let file = std::fs::File::open(user.path("large.dt")).unwrap();
    let answer = upload.bearer_auth(&tokens[0]).body(file).send().unwrap();
    assert_eq!(answer.status(), 200);
    memory("and an upload of 2 GiB");
    drop(watches);
}
