//! A pod's log, on a node that another test has started.

use harness::{User, eventually};

use crate::Programs;

/// It ends with the user's kubeconfig deleted.
pub fn the_log_of_a_posted_pod_is_read_and_followed(user: &User) {
    let manifest = r#"Под = Новый Под("Кассовая лента");
        Под.Спецификация.ПолитикаПерезапуска = "Never";
        Контейнер = Под.Спецификация.Контейнеры.Добавить();
        Контейнер.Имя = "принтер";
        Контейнер.Образ = "node.invalid/busybox";
        Контейнер.Команда = СтрРазделить("sh|-c|echo Смена открыта; echo Смена закрыта", "|");
        Провести(Под);"#;
    user.write("лента.bsl", manifest);
    let until = |args: &[&str], expected: &str| {
        eventually(expected, || match user.ctl(args).run() {
            output if output.code == 0 && output.stdout.contains(expected) => Ok(()),
            output => Err(output),
        });
    };
    until(&["провести", "лента.bsl"], "проведён");
    until(&["получить", "поды"], "Выполнен");
    let log = |flags: &[&str]| {
        user.ctl(&[&["журнал", "Кассовая лента"], flags].concat())
            .ok()
    };
    assert_eq!(log(&["--следить"]), "Смена открыта\nСмена закрыта\n");
    assert_eq!(
        log(&["--контейнер", "Принтер", "--последние", "1"]),
        "Смена закрыта\n"
    );

    std::fs::remove_file(user.path(".kube/config")).unwrap();
    let found = user.ctl(&["остатки"]).run();
    assert!(
        found.code == 0 && found.stderr.contains("взят запущенный здесь узел"),
        "{found}"
    );
}
