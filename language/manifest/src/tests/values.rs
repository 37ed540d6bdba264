//! A value reaches the API as its author meant it, or is refused with its line.

use serde_json::{Value, json};

use super::post;
use crate::schema::Shape;
use crate::{Manifest, Schemas, compile, duration, enumerations, export, hosting};

const POD: &str = "О = Новый Под(\"п\"); С = О.Спецификация; К = С.Контейнеры.Добавить();\n";

/// `code` is one line, in which `…` stands for each value in turn. No result means a refusal.
#[track_caller]
fn check(start: &str, code: &str, pointer: &str, cases: &[(&str, Option<Value>)]) {
    for (written, expected) in cases {
        let outcome = post(&format!("{start}{}", code.replace('…', written)));
        match (outcome, expected) {
            (Ok(object), Some(_)) => {
                assert_eq!(object.pointer(pointer), expected.as_ref(), "{written}")
            }
            (Err(error), None) => assert!(error.starts_with("{м.bsl(2)}: Поле "), "{error}"),
            (outcome, _) => panic!("{written}: {outcome:?}"),
        }
    }
}

/// The same for strings, where an empty result means a refusal.
#[track_caller]
fn check_texts(kind: &str, field: &str, pointer: &str, cases: &[(&str, &str)]) {
    let cases = cases
        .iter()
        .map(|(written, expected)| (*written, (!expected.is_empty()).then(|| json!(expected))));
    let start = format!("О = Новый {kind}(\"о\");\n");
    let code = format!("О.Спецификация.{field} = \"…\"");
    check(&start, &code, pointer, &Vec::from_iter(cases));
}

/// A time with the offset that this machine's zone has then.
fn local(time: &str) -> String {
    let zoned = jiff::tz::TimeZone::system().to_zoned(time.parse().unwrap());
    format!("{time}{}", zoned.unwrap().strftime("%:z")).replace("+00:00", "Z")
}

#[test]
fn booleans_dates_and_numbers_never_go_in_their_display_form() {
    for (written, text, label) in [
        ("Истина", "true", "true"),
        ("Ложь", "false", "false"),
        ("1000.5", "1000.5", "1000.5"),
        ("'20270601'", &local("2027-06-01T00:00:00"), "2027-06-01"),
        (
            "'20270601093000'",
            &local("2027-06-01T09:30:00"),
            "2027-06-01T09-30-00",
        ),
    ] {
        let code = "М = О.Метаданные; М.Аннотации[\"a.io/b\"] = …; М.Метки.a = …; М.Метки[…] = 1; К.Аргументы.Добавить(…)";
        let pod = post(&format!("{POD}{}", code.replace('…', written))).unwrap();
        assert_eq!(pod["metadata"]["annotations"]["a.io/b"], text);
        assert_eq!(pod["metadata"]["labels"], json!({"a": label, label: "1"}));
        assert_eq!(pod["spec"]["containers"][0]["args"][0], text);
    }
    let joined = [
        ("\"--port=\" + 8080", None),
        ("\"--port=\" + 808", Some(json!("--port=808"))),
        ("\"Итого \" + 8080", Some(json!("Итого 8\u{a0}080"))),
        ("\"http://касса:\" + 8080", None),
        ("\"# Касса\" + Символы.ПС + \"listen \" + 8080", None),
        ("\"Total 8\u{a0}080\"", Some(json!("Total 8\u{a0}080"))),
    ];
    for (kind, field, pointer) in [
        ("Справочник", "Данные", "/data/a"),
        ("Секрет", "СтроковыеДанные", "/stringData/a"),
    ] {
        let (start, code) = (
            format!("О = Новый {kind}(\"о\");\n"),
            format!("О.{field}.a = …"),
        );
        check(&start, &code, pointer, &joined);
        let others = [
            ("Строка(8080)", Some(json!("8\u{a0}080"))),
            ("ПолучитьДвоичныеДанныеИзСтроки(\"Tamara12\")", None),
        ];
        check(&start, &code, pointer, &others);
    }
    let modes = [
        ("\"0400\"", Some(json!(0o400))),
        ("420", Some(json!(0o644))),
        ("0", Some(json!(0))),
        ("0400", None),
        ("644", None),
    ];
    check(
        POD,
        "С.Тома.Добавить().Секрет.defaultMode = …",
        "/spec/volumes/0/secret/defaultMode",
        &modes,
    );
    check(
        POD,
        "К.Аргументы.Добавить(…)",
        "/spec/containers/0/args/0",
        &joined,
    );
    check(
        POD,
        "О.Метаданные.Аннотации[\"a.io/b\"] = …",
        "/metadata/annotations/a.io~1b",
        &joined,
    );
    let ports = [
        ("\"8080\"", Some(json!(8080))),
        ("Строка(8080)", Some(json!(8080))),
        ("\"веб\"", Some(json!("veb"))),
        ("\"№6\"", Some(json!("port-6"))),
    ];
    check(
        POD,
        "К.Порты.Добавить().Имя = …",
        "/spec/containers/0/ports/0/name",
        &ports[2..],
    );
    check(
        POD,
        "К.ПробаЖивости.TCPСокет.Порт = …",
        "/spec/containers/0/livenessProbe/tcpSocket/port",
        &ports,
    );
    check_texts(
        "ГрафикОтпусков",
        "minAvailable",
        "/spec/minAvailable",
        &[("25 %", "25%"), ("a b%", "a b%")],
    );
    let times = [
        ("90", Some(json!(90))),
        ("\"2 мин\"", Some(json!(120))),
        ("\"долго\"", None),
    ];
    check(
        POD,
        "С.СрокРаботыСекунд = …",
        "/spec/activeDeadlineSeconds",
        &times,
    );
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let sizes = [
        ("5ГБ", "5Gi"),
        ("4GB", "4Gi"),
        ("1,5 Гб", "1.5Gi"),
        ("512м", "512Mi"),
        ("1\u{a0}024Mi", "1024Mi"),
        ("4G", "4G"),
        ("1e9", "1e9"),
        ("1181116006400m", "1181116006400m"),
        ("512m", ""),
        ("512", ""),
        ("много", ""),
        ("5 вёдер", ""),
    ];
    check_texts(
        "Под",
        "Ресурсы.Пределы.Память",
        "/spec/resources/limits/memory",
        &sizes,
    );
    check_texts("КластерСерверов", "СУБД.Объём", "/spec/СУБД/Объём", &sizes);
    check_texts(
        "ЗаявкаНаТом",
        "Ресурсы.Запросы.Объём",
        "/spec/resources/requests/storage",
        &sizes,
    );
    let cores = [
        ("0,5", "0.5"),
        ("500м", "500m"),
        ("2 ядра", "2"),
        ("250m", "250m"),
        ("2ГБ", ""),
        ("500M", ""),
    ];
    check_texts("Лимит", "Жёсткие.Процессор", "/spec/hard/cpu", &cores);
    check_texts("Сайт", "Веб.Процессор", "/spec/Веб/Процессор", &cores);
}

#[test]
fn times_are_read_as_people_write_them() {
    let schedules = [
        ("02:00", "0 2 * * *"),
        ("Ежедневно в 2:30", "30 2 * * *"),
        ("по будням в 23:05", "5 23 * * 1-5"),
        ("каждые 15 минут", "*/15 * * * *"),
        ("каждые 6 часов", "0 */6 * * *"),
        ("ежечасно", "0 * * * *"),
        ("5/10 1-3,7 ? JAN mon-fri", "5/10 1-3,7 ? JAN mon-fri"),
        ("@daily", "@daily"),
        ("25:00", ""),
        ("каждые 7 минут", ""),
        ("каждые 0 минут", ""),
        ("по ночам", ""),
        ("0 24 * * *", ""),
        ("0 2 * *", ""),
    ];
    check_texts(
        "РегламентноеЗадание",
        "Расписание",
        "/spec/schedule",
        &schedules,
    );
    check_texts("Выгрузка", "Расписание", "/spec/Расписание", &schedules);
    let time = [("'00010101020000'", Some(json!("0 2 * * *")))];
    check(
        "О = Новый Выгрузка(\"о\");\n",
        "О.Спецификация.Расписание = …",
        "/spec/Расписание",
        &time,
    );
    let zones = [
        ("МСК", "Europe/Moscow"),
        ("asia/omsk", "Asia/Omsk"),
        ("UTC", "UTC"),
        ("Europe/Moskva", ""),
    ];
    check_texts(
        "РегламентноеЗадание",
        "ЧасовойПояс",
        "/spec/timeZone",
        &zones,
    );
    let hours = [
        ("с 23:00 до 05:00", "23-5"),
        ("23:00–5:00", "23-5"),
        ("01-05", "01-05"),
        ("23:30-5", ""),
        ("25-3", ""),
    ];
    check_texts(
        "ОбновлениеКонфигурации",
        "ОкноРабот",
        "/spec/ОкноРабот",
        &hours,
    );
    for (written, seconds) in [
        ("20с", Some(20)),
        ("1 час 30 минут", Some(5400)),
        ("1,5ч", Some(5400)),
        ("2д", Some(172_800)),
        ("1h30m", Some(5400)),
        ("20", None),
        ("-5с", None),
        ("год", None),
        ("", None),
    ] {
        assert_eq!(
            duration(written).map(|time| time.as_secs()),
            seconds,
            "{written}"
        );
    }
}

#[test]
fn enumerations_have_russian_names_and_belong_to_real_fields() {
    let policies = [
        ("Никогда", "Never"),
        ("при ошибке", "OnFailure"),
        ("always", "Always"),
        ("Иногда", ""),
        ("Newer", ""),
    ];
    check_texts(
        "Под",
        "ПолитикаПерезапуска",
        "/spec/restartPolicy",
        &policies,
    );
    let binding = post(r#"О = Новый НазначениеРоли("н"); О.СсылкаНаРоль = Новый Структура("Вид, Имя", "РольКластера", "Главбух");
        О.Субъекты.Добавить(Новый Структура("Вид, Имя", "Пользователь", "Оля"));
        О.Субъекты.Добавить(Новый Структура("Вид, Имя", "ПодотчётноеЛицо", "Робот"))"#).unwrap();
    assert_eq!(
        binding["roleRef"],
        json!({"kind": "ClusterRole", "name": "glavbuh"})
    );
    assert_eq!(
        binding["subjects"],
        json!([{"kind": "User", "name": "Оля"}, {"kind": "ServiceAccount", "name": "robot"}])
    );
    let role = post(r#"О = Новый Роль("р"); П = О.Правила.Добавить(); П.ГруппыAPI.Добавить("оркестратор.бух");
        П.Ресурсы.Добавить("ИнформационныеБазы"); П.ИменаРесурсов.Добавить("Зарплата"); П.Действия.Добавить("Чтение"); П.Действия.Добавить("bind")"#).unwrap();
    let rule = json!({"apiGroups": ["xn--80ajopdiccfkc.xn--90a0bg"], "resources": ["infobases"], "resourceNames": ["zarplata"], "verbs": ["get", "list", "watch", "bind"]});
    assert_eq!(role["rules"][0], rule);
    let (start, groups) = (
        "О = Новый Роль(\"р\"); П = О.Правила.Добавить(); П.Ресурсы.Добавить(\"Развёртывания\");\n",
        [
            ("П.Ресурсы.Добавить(\"Поды\")", Some(json!(["", "apps"]))),
            ("П.ГруппыAPI.Добавить(\"*\")", Some(json!(["*"]))),
            ("П.ГруппыAPI.Добавить(\"\")", None),
        ],
    );
    check(start, "…", "/rules/0/apiGroups", &groups);
    let kinds = [
        ("Развёртывание", "Deployment"),
        ("Rollout", "Rollout"),
        ("Выкатка", ""),
    ];
    check_texts(
        "СезонныйНайм",
        "ЦельМасштабирования.Вид",
        "/spec/scaleTargetRef/kind",
        &kinds,
    );

    let schemas = Schemas::built_in();
    let all = schemas.to_string();
    for place in enumerations().iter().flat_map(|one| &one.fields) {
        let (record, field) = place.split_once('.').unwrap();
        let mut names = all.lines().filter_map(|line| line.split(' ').next());
        let texts = [Shape::Text, Shape::List(Box::new(Shape::Text))];
        let has_it = |name: &str| {
            name.ends_with(&format!(".{record}"))
                && (schemas.record(name).unwrap().get(field))
                    .is_some_and(|shape| texts.contains(shape))
        };
        assert!(names.any(has_it), "{place}");
    }
    for (field, _) in crate::fields() {
        assert!(
            all.contains(&format!(" {field}:")) || crate::rules::RESOURCES.contains(&field),
            "{field}"
        );
    }
}

#[test]
fn hosts_go_in_punycode_and_references_follow_their_objects() {
    let hosts = [
        ("Лавка.РФ", "xn--80aaf6ac.xn--p1ai"),
        ("*.лавка.рф", "*.xn--80aaf6ac.xn--p1ai"),
    ];
    check_texts(
        "Проходная",
        "Правила.Добавить().Хост",
        "/spec/rules/0/host",
        &hosts,
    );
    check_texts("Услуга", "ВнешнееИмя", "/spec/externalName", &hosts);
    let pod = post(&format!(
        r#"{POD}Т = С.Тома.Добавить(); Т.Имя = "бланки"; Т.Справочник.Имя = "Forms";
        К.ПодключенияТомов.Добавить(Новый Структура("Имя, Подпуть", "бланки", "Счёт.xml"));
        К.ПодключенияТомов.Добавить(Новый Структура("Имя, Подпуть", "диск", "Счета"));
        К.ОкружениеИз.Добавить().СсылкаНаСекрет.Имя = "Пароли""#
    ))
    .unwrap();
    assert_eq!(pod["spec"]["volumes"][0]["configMap"]["name"], "forms");
    let mounts =
        json!([{"name": "blanki", "subPath": "schyot.xml"}, {"name": "disk", "subPath": "Счета"}]);
    assert_eq!(
        pod["spec"]["containers"][0],
        json!({"volumeMounts": mounts, "envFrom": [{"secretRef": {"name": "paroli"}}]})
    );
}

#[test]
fn a_password_is_not_taken_for_base64_and_binary_data_still_posts() {
    let typed = |text: &str| {
        post(&format!(
            "О = Новый Секрет(\"с\");\nО.Данные.Вставить(\"a\", \"{text}\")"
        ))
    };
    for password in [
        "Tamara12",
        "Тамара",
        "qwerty",
        "1234",
        "0cc175b9c0f1b6a831c399e269772661",
        "Tamara0=",
        "Tamara12Tamara12Tamara12Tamara12",
        "Tam/ra+2",
        "/w==",
        "AAECAwQFBgcICQoLDA0ODw==",
        &"//4A".repeat(8),
    ] {
        let error = typed(password).unwrap_err();
        assert!(
            error.starts_with("{м.bsl(2)}") && error.contains("stringData"),
            "{error}"
        );
        assert!(!error.lines().next().unwrap().contains(password));
    }
    for encoded in ["", "VGFtYXJhMTIK", &"AAEC".repeat(33)] {
        assert_eq!(typed(encoded).unwrap()["data"]["a"], encoded);
    }
    let bytes = "О = Новый Секрет(\"с\"); О.Данные.a = ПолучитьДвоичныеДанныеИзСтроки(Символ(1) + Символ(1) + Символ(2))";
    assert_eq!(post(bytes).unwrap()["data"]["a"], "AQEC");
    let schemas = Schemas::built_in();
    for data in [json!({"a": "//4A"}), json!({"a": "//4A", "b": "YWJj"})] {
        let mut secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data});
        assert_eq!(
            compile(
                &export(&secret, &schemas),
                "м.bsl",
                &[].into(),
                &bsl::NoLoader
            )
            .unwrap()[0],
            secret
        );
        secret["metadata"]["uid"] = "1".into();
        let read = Manifest::read_yaml(&secret.to_string(), "м.json").unwrap();
        assert_eq!(read.translate(&schemas).unwrap()[0], secret);
    }
}

#[test]
fn an_object_from_the_api_answers_to_english_fields_too() {
    let job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"timeZone": "UTC"}});
    let field = |value: bsl::Value, name: &str| match &value {
        bsl::Value::Object(object) => object.get(&bsl::Name::new(name)).unwrap(),
        _ => panic!("no fields"),
    };
    for name in ["timeZone", "ЧасовойПояс"] {
        let spec = field(hosting::to_value(&job, &Schemas::built_in()), "spec");
        assert_eq!(field(spec, name).to_string(), "UTC");
    }
}

#[test]
fn all_errors_come_in_one_run() {
    let code = r#"Для Н = 1 По 2 Цикл О = Новый Под("п" + Н); К = О.Спецификация.Контейнеры.Добавить();
        О.Спецификация.ПолитикаПерезапуска = "Иногда";
        К.Обрас = "nginx";
        К.Ресурсы.Пределы.Память = "много";
        Провести(О) КонецЦикла;
        Провести(Новый ОбъектКластера("Касса", "к"))"#;
    let manifest = Manifest::run(
        code,
        "м.bsl",
        &[].into(),
        &mut |_| {},
        &bsl::NoLoader,
        &Default::default(),
    )
    .unwrap();
    let errors = manifest.errors(&Schemas::built_in());
    let lines = Vec::from_iter(
        errors
            .iter()
            .map(|error| error.summary().split(':').next().unwrap().to_owned()),
    );
    assert_eq!(lines, [2, 3, 4, 6].map(|line| format!("{{м.bsl({line})}}")));
}

#[test]
fn references_follow_a_variable_and_a_label_to_their_latin_names() {
    let pod = post(&format!(
        r#"{POD}К.Окружение.Добавить(Новый Структура("Имя, Значение", "ПОРТ", "80"));
        К.Окружение.Добавить(Новый Структура("Имя, Значение", "URL", "http://a:$(ПОРТ)/$(ПУТЬ)"));
        К.Окружение.Добавить().ЗначениеИз.fieldRef.fieldPath = "metadata.labels['роль']";
        К.Аргументы.Добавить("--port=$(ПОРТ)")"#
    ))
    .unwrap();
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["env"][0]["name"], "port");
    assert_eq!(container["env"][1]["value"], "http://a:$(port)/$(ПУТЬ)");
    assert_eq!(
        container["env"][2]["valueFrom"]["fieldRef"]["fieldPath"],
        "metadata.labels['rol']"
    );
    assert_eq!(container["args"][0], "--port=$(port)");
    let values = [
        ("\"Main Office\"", Some(json!("main-office"))),
        ("'20270601'", Some(json!("2027-06-01"))),
    ];
    check(
        "О = Новый Развёртывание(\"р\");\n",
        "О.Спецификация.Отбор.matchExpressions.Добавить().values.Добавить(…)",
        "/spec/selector/matchExpressions/0/values/0",
        &values,
    );
}

#[test]
fn a_custom_kind_takes_only_what_its_schema_allows() {
    let countries = [("kz", "kz"), ("РФ", "")];
    check_texts(
        "ПроизводственныйКалендарь",
        "Страна",
        "/spec/Страна",
        &countries,
    );

    let metadata = "{Вид: Отпуск, ВидAPI: Leave, Множественное: leaves, Реквизиты: {
        Кто: {Обязательный: да}, Дней: {Тип: Целое, Минимум: 1, Максимум: 28}, Начало: Дата}}";
    let mut schemas = Schemas::built_in();
    schemas.add_definition(&crate::definition(metadata, "м.yaml").unwrap());
    let read = |spec: &str| {
        let head = "apiVersion: оркестратор.бух/v1\nkind: Leave\nmetadata: {name: a}";
        Manifest::read_yaml(&format!("{head}\nspec:\n{spec}"), "м.yaml").unwrap()
    };
    let errors =
        |spec: &str| Vec::from_iter(read(spec).errors(&schemas).iter().map(bsl::Error::summary));
    assert_eq!(
        errors("  Дней: 0\n  Начало: завтра"),
        [
            "{м.yaml(4)}: Поле Кто не заполнено",
            "{м.yaml(5)}: Поле Дней: «0» не подходит. Нужно не меньше 1",
            "{м.yaml(6)}: Поле Начало: «завтра» не подходит. Нужна дата: 01.06.2027 или 01.06.2027 9:30",
        ]
    );
    assert!(errors("  Кто: я\n  Дней: 29")[0].ends_with("не больше 28"));
    let part = read("  Начало: 01.06.2027 9:30")
        .translate(&schemas)
        .unwrap();
    assert_eq!(part[0]["spec"]["Начало"], local("2027-06-01T09:30:00"));
}

#[test]
fn a_field_that_is_not_set_orders_as_an_empty_value() {
    for (comparison, expected) in [
        ("П < '20270601'", "true"),
        ("'00010101' >= П", "true"),
        ("П > -1", "true"),
        ("П > 0", "false"),
        ("П < \"а\"", "true"),
        ("П < Истина", "true"),
        ("П < П", "false"),
    ] {
        let code = format!(
            "О = Новый Справочник(\"с\"); П = О.Метаданные.ДатаСоздания; О.Данные.a = XMLСтрока({comparison})"
        );
        assert_eq!(post(&code).unwrap()["data"]["a"], expected, "{comparison}");
    }
}
