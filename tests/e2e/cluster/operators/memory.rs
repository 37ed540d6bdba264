//! Handlers that take all the memory that they can get.

use harness::{Cluster, eventually};
use serde_json::json;

use super::Desk;
use crate::Programs;

const METADATA: &str = "Вид: Закром\nВидAPI: Depot\nМножественное: depots\nВПодразделении: да\nРеквизиты: {Способ: Целое}";

const MODULE: &str = r#"#Использовать "общее"

&Обработка(Вид = "Закром")
Процедура ОбработкаПроведения(Объект, Отказ) Экспорт
	Если Объект.Спецификация.Способ > 0 Тогда
		Запасы.Копить(Объект.Спецификация.Способ);
	КонецЕсли;
	Запас = СтрПовторить(2000000, "я");
	Секрет = Новый Секрет("ключи");
	Секрет.Вставить("stringData", Новый Структура("password", "Tamara12"));
	ЗаписьЖурналаРегистрации("Приёмка", УровеньЖурналаРегистрации.Предупреждение, , Объект.Спецификация);
	Журнал.Информация(Новый Структура("Ключи", Секрет));
КонецПроцедуры
"#;

const HOARDING: &str = r#"Процедура Копить(Способ) Экспорт
	Всё = Новый Массив;
	Пока Истина Цикл
		Если Способ = 1 Тогда
			Всё.Добавить(СтрПовторить(5000, "я"));
		ИначеЕсли Способ = 2 Тогда
			Всё.Добавить(Новый Структура("А, Б", 1, 2));
		ИначеЕсли Способ = 3 Тогда
			Всё.Добавить(Новый ТаблицаЗначений);
		Иначе
			Для Н = 1 По 40 Цикл
				Всё = Новый Структура("А, Б", Всё, Всё);
			КонецЦикла;
			КонтрольнаяСумма(Всё);
		КонецЕсли;
	КонецЦикла;
КонецПроцедуры
"#;

#[test]
fn runaway_handlers_fail_within_the_memory_of_a_pod_and_others_go_on() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let desk = Desk(&user);
    user.write("склад/Метаданные.yaml", METADATA);
    user.write("склад/Модуль.bsl", MODULE);
    user.write("склад/общее/Запасы.bsl", HOARDING);
    // The variable is as a package's Deployment sets it.
    let command = user.ctl(&["обработать", "склад"]);
    let process = command.env("MALLOC_ARENA_MAX", "2").spawn();
    eventually("the kind", || desk.kubectl("get depots").run().result());

    let depot = |name: String, way: usize| json!({"apiVersion": format!("{}/v1", super::GROUP), "kind": "Depot", "metadata": {"name": name}, "spec": {"Способ": way}});
    let mut depots =
        Vec::from_iter((0..16).map(|number| depot(format!("greedy-{number}"), number % 4 + 1)));
    depots.push(depot("modest".into(), 0));
    desk.apply(&json!({"apiVersion": "v1", "kind": "List", "items": depots}).to_string());
    for number in 0..16 {
        desk.settled(
            &format!("depot/greedy-{number}"),
            "Failed",
            "Превышен предел памяти",
        );
    }
    desk.settled("depot/modest", "Posted", "");
    let peak = process.mebibytes("VmHWM");
    assert!(peak < 512, "{peak} MiB");

    let log = process.log();
    for shown in [
        "Приёмка: ОбъектКластера {Способ: 0}",
        "Структура {Ключи: Секрет}",
    ] {
        assert!(log.contains(shown), "{log}");
    }
    assert!(!log.contains("Tamara12"));
}
