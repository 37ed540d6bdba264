//! An operator that changes other people's objects, while its own files are being changed.

use harness::Cluster;
use serde_json::{Value, json};

use super::{Desk, GROUP};
use crate::Programs;

const METADATA: &str = "{Вид: Правка, ВидAPI: Edit, Множественное: edits, ВПодразделении: да, \
                        Реквизиты: {Действие: Строка}, Состояние: {Когда: Дата, Редакция: Целое}}";

const MODULE: &str = r#"
&Обработка("Правка")
&Права("Развёртывание", "Получение, Проведение")
Процедура Править(Объект)
	Объект.Состояние.Редакция = 1;
	Объект.Состояние.Когда = ТекущаяДатаСеанса();
	Касса = Кластер.Получить("Развёртывание", "kassa");
	Действие = Объект.Спецификация.Действие;
	Если Действие = "образ" Тогда
		Касса.Спецификация.Шаблон.Спецификация.Контейнеры[0].Образ = "new";
		Кластер.Провести(Касса);
		Объект.Метаданные.Метки.сделано = "да";
		Объект.Записать();
	Иначе
		Другая = Кластер.Получить("Развёртывание", "kassa");
		Другая.spec.template.spec.containers[0].workingDir = "/" + Объект.Метаданные.Поколение;
		Другая.Записать();
		Если Действие = "метка" Тогда
			Касса.Метаданные.Метки.smena = "utro";
		Иначе
			Касса.Спецификация.Шаблон.Спецификация.Контейнеры[0].Образ = "stale";
		КонецЕсли;
		Касса.Записать();
	КонецЕсли;
КонецПроцедуры

&ПроверкаЗаполнения("*")
Процедура Обед(Объект, Отказ, Контекст)
	Отказ = Объект.Метаданные.Имя = "obed" ИЛИ Контекст.Подресурс = "scale";
	Сообщить(СтрШаблон("Обед: %1 %2", Объект.Вид, Объект.Спецификация.Реплики));
КонецПроцедуры"#;

fn post_deployment(desk: Desk<'_>, variables: Value) {
    let labels = json!({"app": "kassa"});
    let container = json!({"name": "c", "image": "new", "env": variables});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "kassa"}, "spec": spec});
    desk.kubectl("apply --server-side -f -")
        .stdin(object.to_string())
        .ok();
}

#[test]
fn only_changes_are_written_saves_are_taken_up_and_an_installed_twin_is_left_alone() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let desk = Desk(&user);
    user.write("правки/Метаданные.yaml", METADATA);
    user.write("правки/Модуль.bsl", MODULE);
    user.write("clock", "2027-01-15T09:00:00Z");
    let mut running = user
        .ctl(&["обработать", "правки", "--часы", "clock"])
        .env("TZ", "Europe/Moscow")
        .spawn();
    let logs = |words: &str| {
        harness::eventually(words, || {
            Some(running.log())
                .filter(|log| log.contains(words))
                .ok_or_else(|| running.log())
        });
    };
    logs("обработки запущены");

    let container =
        || desk.get("deployment/kassa")["spec"]["template"]["spec"]["containers"][0].take();
    post_deployment(
        desk,
        json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]),
    );
    desk.kubectl("set image deployment/kassa c=old").ok();
    desk.post("Edit", "first", json!({"Действие": "образ"}));
    assert_eq!(
        desk.settled("edit/first", "Posted", "")["Когда"],
        "2027-01-15T09:00:00Z"
    );
    assert_eq!(
        desk.get("edit/first")["metadata"]["labels"]["sdelano"],
        "da"
    );
    assert_eq!(container()["image"], "new");
    post_deployment(desk, json!([{"name": "A", "value": "1"}]));
    assert_eq!(container()["env"], json!([{"name": "A", "value": "1"}]));

    // A write passes over another's change, unless it would undo that.
    desk.post("Edit", "first", json!({"Действие": "метка"}));
    desk.settled("edit/first", "Posted", "");
    assert_eq!(
        desk.get("deployment/kassa")["metadata"]["labels"]["smena"],
        "utro"
    );
    assert_eq!(container()["workingDir"], "/2");
    desk.post("Edit", "first", json!({"Действие": "устареть"}));
    let event = desk.event("first", "ОшибкаПроведения");
    assert!(
        event["message"]
            .as_str()
            .unwrap()
            .contains("объект изменили"),
        "{event}"
    );
    assert_eq!(container()["workingDir"], "/3");

    desk.refused("create quota obed", "Обед: Лимит");
    desk.refused("create priorityclass obed", "Обед: PriorityClass");
    desk.refused(
        "scale deployment/kassa --replicas=5",
        "Обед: Развёртывание 5",
    );
    desk.admitted(
        "create quota obed --as=system:kube-controller-manager --as-group=system:masters",
    );

    user.write(
        "правки/Модуль.bsl",
        MODULE.replace("Редакция = 1;", "Редакция = ;"),
    );
    logs("Правки не приняты: {правки/Модуль.bsl(5)}");
    desk.refused("create quota obed", "Обед: Лимит");
    user.write(
        "правки/Модуль.bsl",
        MODULE.replace("Редакция = 1;", "Редакция = 22;"),
    );
    desk.until("edit/first", |edit| edit["status"]["Редакция"] == 22);
    desk.refused("create quota obed", "Обед: Лимит");
    assert!(running.interrupt().success());

    let package: operator::Package =
        serde_json::from_value(json!({"namespace": "default"})).unwrap();
    let installed = package.objects(&operator::Operator::load(&[user.path("правки")]).unwrap());
    let roles = installed
        .unwrap()
        .into_iter()
        .filter(|object| object["kind"] == "ClusterRole");
    roles.for_each(|role| desk.apply(&role.to_string()));
    let definition = format!("crd/edits.{GROUP}");
    let before = desk.get(&definition);
    user.write("копия/Метаданные.yaml", METADATA.replace("Целое", "Строка"));
    user.write("копия/Модуль.bsl", MODULE);
    for folder in ["правки", "копия"] {
        let refusal = user.ctl(&["обработать", folder]).fails();
        assert!(refusal.contains("заняты обработкой «pravki»"), "{refusal}");
    }
    assert_eq!(desk.get(&definition), before);
}
