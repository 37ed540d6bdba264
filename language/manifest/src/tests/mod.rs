mod round_trip;
mod values;

use serde_json::{Value, json};

use crate::names::{LABELS, NAMES, TITLE};
use crate::{
    Dictionary, Gender, Manifest, Schemas, api_name, compile, definition, selector, to_russian,
};

fn post(code: &str) -> Result<Value, String> {
    let mut objects = compile(
        &format!("{code};\nПровести(О)"),
        "м.bsl",
        &[("Число".into(), "3".into())].into(),
        &bsl::NoLoader,
    )
    .map_err(|error| error.to_string())?;
    Ok(objects.remove(0))
}

#[test]
fn names_are_transliterated_only_when_the_api_would_refuse_them() {
    let long = "щ".repeat(30);
    let names = [
        "Цех №2.А",
        "Подъезд Ёлки",
        "И\u{306}од",
        "app.v1",
        "App",
        "№",
        "Їжак",
        &long,
    ]
    .map(api_name);
    assert_eq!(
        names,
        [
            "ceh-2-a",
            "podezd-yolki",
            "jod",
            "app.v1",
            "app",
            "bez-imeni",
            "yizhak",
            &"shh".repeat(21)
        ]
    );
    assert_eq!(
        selector("роль = касса,цех notin (Цех 1, b),!пакеты.бух/метка,a!=B"),
        "rol=kassa,ceh notin (ceh-1,b),!xn--80akoss8c.xn--90a0bg/metka,a!=B"
    );
}

#[test]
fn kinds_are_found_in_any_case_and_participles_agree() {
    for (word, kind) in [
        ("РАЗВЕРТЫВАНИЕ", "Deployment"),
        ("услугу", "Service"),
        ("подов", "Pod"),
        ("информационнуюбазу", "Infobase"),
        ("узлов", "Node"),
        ("ИБ", "Infobase"),
        ("cronjobs", "CronJob"),
        ("проходную", "Ingress"),
    ] {
        assert_eq!(
            Dictionary::default().find(word).map(|found| found.kind),
            Some(kind),
            "{word}"
        );
    }
    let dictionary = Dictionary::default();
    assert_eq!([dictionary.find("пуды"), dictionary.find("")], [None, None]);
    let genders = [
        Gender::Masculine,
        Gender::Feminine,
        Gender::Neuter,
        Gender::Plural,
    ];
    assert_eq!(
        genders.map(|gender| gender.agree("проведён")),
        ["проведён", "проведена", "проведено", "проведены"]
    );
}

#[test]
fn users_keys_are_not_taken_for_fields() {
    let map = post(r#"О = Новый Справочник("к"); О.Данные.Вставить("Имя", 1); О.Данные.Вставить("name", Истина); О.Данные["NAME"] = "я";
        О.Данные.Вставить("Счёт 1.xml", ""); О.metadata.labels.Вставить("Порт", 8080)"#).unwrap();
    assert_eq!(
        map["data"],
        json!({"imya": "1", "name": "true", "NAME": "я", "schyot-1.xml": ""})
    );
    let annotations = json!({TITLE: "к", LABELS: r#"{"port":"Порт=8080"}"#, NAMES: r#"{"imya":"Имя","schyot-1.xml":"Счёт 1.xml"}"#});
    assert_eq!(
        map["metadata"],
        json!({"name": "k", "labels": {"port": "8080"}, "annotations": annotations})
    );
    assert_eq!(
        to_russian(&map, &Schemas::built_in())["Данные"],
        json!({"Имя": "1", "name": "true", "NAME": "я", "Счёт 1.xml": ""})
    );

    let custom = post(r#"О = Новый ОбъектКластера("Service", "a"); О.ВерсияAPI = "склад.бух/v1"; О.Спецификация.Реплики = 1; О.Спецификация.name = "Касса""#).unwrap();
    assert_eq!(
        (&custom["apiVersion"], &custom["spec"]),
        (
            &json!("xn--80aiqe2a.xn--90a0bg/v1"),
            &json!({"Реплики": 1, "name": "Касса"})
        )
    );
}

#[test]
fn references_are_spelled_as_what_they_refer_to() {
    let pod = post(r#"О = Новый Под("п"); К = О.Спецификация.Контейнеры.Добавить(); К.Порты.Добавить().ПортКонтейнера = Параметры.Число;
        К.Окружение.Добавить().ЗначениеИз.СсылкаНаКлючСекрета = Новый Структура("Имя, Ключ", "Пароли", "база.txt");
        К.Ресурсы.Пределы.Процессор = 0.5; Т = О.Спецификация.Тома.Добавить(); Т.ПустойКаталог = Новый Структура;
        Пусто = О.Спецификация.Допуски.Количество() + О.Состояние.Фаза.Количество(); О.Спецификация.Приоритет = Пусто"#).unwrap();
    let container = json!({"ports": [{"containerPort": 3}], "resources": {"limits": {"cpu": "0.5"}}, "env": [{"valueFrom": {"secretKeyRef": {"name": "paroli", "key": "baza.txt"}}}]});
    assert_eq!(
        pod["spec"],
        json!({"containers": [container], "volumes": [{"emptyDir": {}}], "priority": 0})
    );
    assert!(pod.get("status").is_none());
    let binding = post(r#"О = Новый НазначениеРолиКластера("system:a", "лишнее"); О.Субъекты.Добавить(Новый Структура("Вид, Имя", "User", "Леночка"))"#).unwrap();
    assert_eq!(
        (&binding["metadata"], &binding["subjects"][0]["name"]),
        (&json!({"name": "system:a"}), &json!("Леночка"))
    );
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (second_line, expected) in [
        ("О.Спецификация.Реплика = 1", "«Реплики»"),
        ("О.spec.replica = 1", "«replicas»"),
        ("О.Спецификацыя.Реплики = 1", "«Спецификация»"),
        (
            "О.Спецификация.Стратегия = Новый Структура(\"Тмп\", 1)",
            "«Тип»",
        ),
        ("О.Спецификация.Реплики = \"две\"", "ожидается целое число"),
        (
            "О.Спецификация.Шаблон.Спецификация.Тома.Имя = 1",
            "ожидается список",
        ),
        (
            "О.Спецификация.Реплики = 1; О.Спецификация.replicas = 2",
            "заполнено дважды",
        ),
        ("К.Добавить().Ресурсы.Запросы.Процесор = 1", "«Процессор»"),
        (
            "К.Добавить().Имя = \"мышь\"; К.Добавить().Имя = \"мыш\"",
            "одинаково: mysh",
        ),
        (
            "М = О.Метаданные.Метки; М.Вставить(\"роль\", 1); М.Вставить(\"rol\", 1)",
            "одинаково: rol",
        ),
        (
            "О.Метаданные.Метки.ц = \"ель\"; О.Спецификация.Отбор.ПоМеткам.ц = \"эль\"",
            "одинаково: c=el",
        ),
        (
            "Провести(Новый Секрет(\"Цех 1\"), Новый Секрет(\"Цех №1\"))",
            "одинаково: ceh-1",
        ),
        (
            "О = Новый Сайт(\"с\"); О.Спецификация.Веб.Реплика = 1",
            "«Реплики»",
        ),
        (
            "О.Спецификация.Шаблон = О; Провести(О)",
            "предел вложенности",
        ),
        ("О = Новый Развертыванье(\"в\")", "«Развёртывание»"),
        ("Параметры.Число = 1", "недоступно для записи"),
    ] {
        let error = post(&format!("О = Новый Развёртывание(\"в\"); К = О.Спецификация.Шаблон.Спецификация.Контейнеры;\n{second_line}")).unwrap_err();
        assert!(
            error.starts_with("{м.bsl(2)}") && error.contains(expected),
            "{error}"
        );
    }
    assert!(
        compile("А = 1", "м.bsl", &[].into(), &bsl::NoLoader)
            .unwrap_err()
            .message()
            .contains("нечего проводить")
    );
}

#[test]
fn a_definition_checks_the_objects_that_follow_it() {
    let metadata = "Вид: Касса\nВидAPI: Till\nМножественное: tills\nВПодразделении: да\nРеквизиты:\n  Имя: Строка\n  Мест: {Тип: Целое, Минимум: 1, Обязательный: да}\n  Версия: {ПоУмолчанию: 8.30}";
    let crd = definition(metadata, "М.yaml").unwrap();
    let fields = json!({"Имя": {"type": "string"}, "Мест": {"type": "integer", "minimum": 1}, "Версия": {"type": "string", "default": "8.30"}});
    assert_eq!(
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
        json!({"type": "object", "properties": fields, "required": ["Мест"]})
    );
    let translate = |field| {
        let text = format!(
            "{crd}\n---\nВерсияAPI: оркестратор.бух/v1\nВид: Till\nМетаданные: {{Имя: a}}\nСпецификация:\n  {field}: Первая"
        );
        Manifest::read_yaml(&text, "м.yaml")
            .unwrap()
            .translate(&Schemas::built_in())
    };
    let objects = translate("имя").unwrap();
    assert_eq!(
        (&objects[0], &objects[1]["spec"]),
        (&crd, &json!({"Имя": "Первая"}))
    );
    assert_eq!(
        translate("Имч").unwrap_err().summary(),
        "{м.yaml(7)}: Поле объекта не обнаружено (Имч)"
    );
    assert_eq!(
        definition(&metadata.replace("Минимум", "Миниум"), "М.yaml")
            .unwrap_err()
            .summary(),
        "{М.yaml(7)}: Неизвестный ключ «Миниум»"
    );
}

#[test]
fn a_decomposed_accent_gives_the_same_name_as_a_whole_letter() {
    for name in ["Caf\u{e9} 2", "Cafe\u{301} 2"] {
        assert_eq!(crate::names::api_name(name), "caf-2");
    }
}

#[test]
fn what_one_dictionary_learns_is_unknown_to_another() {
    let learned = |kind: &str| {
        let text = format!(
            "{{Вид: Касса, ВидAPI: {kind}, Множественное: tills, Реквизиты: {{Мест: Целое}}}}"
        );
        let mut dictionary = Dictionary::default();
        dictionary.learn(&definition(&text, "м.yaml").unwrap());
        dictionary
    };
    let kind_by = |dictionary: &Dictionary| {
        let code = "Провести(Новый Касса(\"Первая\"))";
        let manifest = Manifest::run(
            code,
            "м.bsl",
            &[].into(),
            &mut |_| {},
            &bsl::NoLoader,
            dictionary,
        );
        let objects = manifest
            .ok()?
            .translate(&Schemas::built_in().with_dictionary(dictionary));
        Some(objects.unwrap()[0]["kind"].to_string())
    };
    let (first, second) = (learned("Till"), learned("Desk"));
    assert_eq!(kind_by(&first).unwrap(), "\"Till\"");
    assert_eq!(kind_by(&second).unwrap(), "\"Desk\"");
    assert_eq!(kind_by(&Dictionary::default()), None);
    assert_eq!(first.find("кассу").unwrap().gender, Gender::Feminine);
}
