use harness::{Cluster, User, eventually};
use manifest::{Kind, Schemas};
use serde_json::{Value, json};

use crate::{Programs, transcript};

/// Hides what differs from run to run.
fn steady() -> insta::internals::SettingsBindDropGuard {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"(?m)\d+ (сек|мин)$", "[возраст]");
    settings.add_filter(r"kiosk-[a-z0-9]+-[a-z0-9]{5}", "[под]");
    settings.add_filter(r"10\.201\.\d+\.\d+", "[адрес]");
    settings.add_filter(r"\d{4}-\d\d-\d\dT[\d:]+Z", "[время]");
    settings.add_filter(r"(Идентификатор|ВерсияРесурса): .*", "$1: […]");
    settings.add_filter(r"([^\s|]) {3,}", "$1   ");
    settings.bind_to_scope()
}

fn wait_for(user: &User, what: &str, args: &[&str], expected: &str) {
    eventually(what, || match user.kubectl(args).run() {
        output if output.stdout.contains(expected) => Ok(()),
        output => Err(output),
    });
}

#[test]
fn the_examples_are_posted_read_marked_and_deleted() {
    let cluster = Cluster::start();
    let (user, _steady) = (cluster.user(), steady());
    for example in ["киоск.bsl", "филиалы.bsl", "регламент.yaml"] {
        transcript::copy_example(&user, example);
    }
    let mut story = transcript::of(
        &user,
        &["провести -f киоск.bsl --параметр Реплики=0", "провести ."],
    );
    wait_for(&user, "a pod", &["get", "pods", "-n", "roznica"], "Pending");
    wait_for(
        &user,
        "its count",
        &["get", "deployments", "-n", "roznica", "-o", "yaml"],
        "updatedReplicas: 1",
    );
    story += &transcript::of(
        &user,
        &[
            "получить поды --подразделение Розница -l приложение=киоск",
            "получить развертывания -A",
            "получить svc -n розница",
            "получить задания",
            "получить подразделения -l город_in_(Орёл,_Тверь)",
            "описать справочник страница_киоска -n Розница",
            "выгрузить лимит смета -n Филиал_Орёл",
            "пометить услугу Киоск -n Розница",
            "получить услугу киоск -n Розница",
            "распровести услугу киоск -n Розница --снять",
            "получить услугу kiosk -n Розница",
            "удалить регламентноезадание нету закрытие_месяца",
            "получить регламентныезадания -o json",
            "получить сикреты",
            "получить сайты",
        ],
    );
    insta::assert_snapshot!(story);

    let pod = user
        .kubectl(&[
            "get",
            "pods",
            "-n",
            "roznica",
            "-o",
            "jsonpath={.items[0].metadata.name}",
        ])
        .ok();
    assert!(
        user.ctl(&["журнал", &pod, "-n", "Розница"])
            .fails()
            .contains("ещё не назначен на узел")
    );
    assert!(
        user.ctl(&["журнал", &pod, "-n", "Розница", "-c", "касса"])
            .fails()
            .contains("есть: okoshko")
    );

    if let Some(shop) = harness::shared("conformance/article/vitrina.bsl") {
        user.kubectl(&["create", "namespace", "romashka"]).ok();
        assert_eq!(
            user.ctl(&["провести", "--файл"]).arg(shop).ok(),
            "✓ Развёртывание «Витрина» проведено\n"
        );
        assert!(
            user.ctl(&["выгрузить", "развёртывание", "витрина", "-n", "Ромашка"])
                .ok()
                .contains("Контейнер.Имя = \"веб\";")
        );
    }
}

#[test]
fn refusals_are_in_the_platforms_words_and_stop_only_their_own_object() {
    let cluster = Cluster::start();
    let (user, _steady) = (cluster.user(), steady());
    user.write("первый.bsl", "Провести(Новый Справочник(\"Цех №2\"))");
    user.write("разные.bsl", r#"Услуга = Новый Услуга("Без портов");
        Провести(Новый Справочник("Цех 2"), Услуга, Новый Секрет("а", "Нигде"), Новый Сайт("б"), Новый Секрет("Годный"))"#);
    user.write(
        "касса/Метаданные.yaml",
        "Вид: Касса\nВидAPI: Till\nМножественное: tills\nРеквизиты: {Имя: Строка}",
    );
    user.write("вид.yaml", user.ctl(&["конфигуратор", "касса"]).ok());
    let till = "К = Новый ОбъектКластера(\"Till\", \"Первая\"); К.ВерсияAPI = \"оркестратор.бух/v1\";\nК.Спецификация.Имя = \"Оля\"; Провести(К)";
    user.write("касса.bsl", till);
    user.write("опечатка.bsl", till.replace(".Имя", ".Имч"));
    let mut story = transcript::of(
        &user,
        &[
            "провести первый.bsl разные.bsl",
            "удалить справочник Цех_2",
            "провести первый.bsl",
            "провести вид.yaml касса.bsl",
        ],
    );
    wait_for(
        &user,
        "the schema",
        &[
            "get",
            "--raw",
            "/openapi/v3/apis/xn--80ajopdiccfkc.xn--90a0bg/v1",
        ],
        "Till",
    );
    story += &transcript::of(
        &user,
        &[
            "провести опечатка.bsl",
            "выгрузить tills.оркестратор.бух первая",
        ],
    );

    // A second kubeconfig adds a context whose credentials come from a program.
    user.kubectl(&["create", "serviceaccount", "lenochka"]).ok();
    let token = user.kubectl(&["create", "token", "lenochka"]).ok();
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token.trim()}});
    let exec = json!({"apiVersion": credential["apiVersion"], "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    let context = json!({"name": "стажёр", "context": {"cluster": "test", "user": "lenochka", "namespace": "kassa"}});
    let second = user.write(
        "второй",
        format!(
            "\u{feff}{}",
            json!({"contexts": [context], "users": [{"name": "lenochka", "user": {"exec": exec}}]})
        ),
    );
    let files =
        std::env::join_paths([user.path("нет такого"), second, cluster.kubeconfig()]).unwrap();
    for context in ["стажёр", "стажор"] {
        story += &user
            .ctl(&["получить", "секреты", "--контекст", context])
            .env("KUBECONFIG", &files)
            .fails();
    }
    insta::assert_snapshot!(story);

    let names = Vec::from_iter((0..520).map(|number| format!("n{number}")));
    let items = Vec::from_iter(
        names
            .iter()
            .map(|name| json!({"kind": "Role", "metadata": {"name": name}})),
    );
    user.ctl(&["провести", "-"])
        .stdin(json!({"kind": "List", "items": items}).to_string())
        .ok();
    assert_eq!(
        user.ctl(&["получить", "роли"]).ok().lines().count(),
        1 + names.len()
    );
}

#[test]
fn exporting_and_posting_changes_no_object_of_any_standard_kind() {
    let cluster = Cluster::start();
    let user = cluster.user();
    wait_for(
        &user,
        "the default account",
        &["get", "serviceaccounts"],
        "default",
    );
    user.ctl(&["провести"])
        .arg(user.write("всё.yaml", include_str!("every-kind.yaml")))
        .ok();
    user.kubectl(&[
        "create",
        "configmap",
        "foreign",
        "--from-literal=Name=\"а\r\n|б",
        "--from-literal=name=е\u{308}",
    ])
    .ok();
    let standard = Kind::built_in()
        .iter()
        .filter(|kind| Schemas::is_standard(kind.api_version));
    let named = standard.map(|kind| {
        (
            kind.singular,
            if kind.kind == "CustomResourceDefinition" {
                "tills.a.example"
            } else {
                "Образец"
            },
        )
    });
    for (kind, name) in named.chain([("Справочник", "foreign"), ("РольКластера", "system:node")])
    {
        let stored = || {
            let object: Value =
                userfiles::yaml::from_str(&user.ctl(&["получить", kind, name, "-o", "api"]).ok())
                    .unwrap();
            let ours = object["metadata"]["managedFields"]
                .as_array()
                .unwrap()
                .iter()
                .find(|entry| entry["manager"] == "1sctl")
                .cloned();
            (
                ours,
                object["metadata"]["generation"].clone(),
                object["data"].clone(),
            )
        };
        let before = stored();
        user.write("выгрузка.bsl", user.ctl(&["выгрузить", kind, name]).ok());
        assert_eq!(
            user.ctl(&["провести", "выгрузка.bsl"]).ok(),
            format!("= {kind} «{name}» без изменений\n")
        );
        assert_eq!(stored(), before, "{kind}");
    }
}
