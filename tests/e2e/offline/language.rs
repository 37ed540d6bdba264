use harness::{User, shared};
use serde_json::{Value, json};

use crate::{Programs, transcript};

#[test]
fn the_articles_programs_give_its_results() {
    let Some(article) = shared("conformance/article") else {
        return;
    };
    let user = User::new();
    assert_eq!(
        user.ctl(&["выполнить"])
            .arg(article.join("proverka.os"))
            .ok(),
        "Да\n1\u{a0}234\u{a0}567,89\n"
    );
    let compile = |name: &str| -> Vec<Value> {
        let command = user.ctl(&[
            "провести",
            "--пробно",
            "--вывод",
            "api",
            "--параметр",
            "Ключ=a=\nb",
        ]);
        userfiles::yaml::documents(&command.arg(article.join(name)).ok()).unwrap()
    };
    let repository = &compile("prajs-list.bsl")[0];
    assert_eq!(
        [
            &repository["apiVersion"],
            &repository["kind"],
            &repository["metadata"]["name"]
        ],
        ["kubepkg.dev/v1", "Repository", "prajs-list"]
    );
    assert_eq!(repository["spec"]["publicKeys"], json!(["a=\nb"]));
    let shop = &compile("vitrina.bsl")[0];
    assert_eq!(
        [
            &shop["kind"],
            &shop["metadata"]["name"],
            &shop["metadata"]["namespace"]
        ],
        ["Deployment", "vitrina", "romashka"]
    );
    assert_eq!(
        shop["spec"]["selector"],
        json!({"matchLabels": {"prilozhenie": "vitrina"}})
    );
    assert_eq!(
        shop["spec"]["template"]["spec"]["containers"][0]["resources"],
        json!({"requests": {"cpu": "50m"}})
    );
    let accounting = compile("buhgalteriya.bsl");
    assert_eq!(
        Vec::from_iter(accounting.iter().map(|object| &object["kind"])),
        ["ServerCluster", "Infobase", "Publication"]
    );
    assert_eq!(accounting[1]["spec"]["КластерСерверов"], "Основной");
    let site = &compile("bitrix.bsl")[0];
    assert_eq!(site["apiVersion"], "xn--80ajopdiccfkc.xn--90a0bg/v1");
    assert_eq!(
        site["spec"]["Веб"],
        json!({"Реплики": 2, "МаксимумРеплик": 4})
    );
}

#[test]
fn a_date_in_a_manifest_is_in_its_authors_zone() {
    let user = User::new();
    let code = r#"С = Новый Справочник("Сроки"); С.Данные.a = '20270601093000'; С.Метаданные.Метки.a = '20270601';
        В = Новый Выгрузка("Ночная"); В.Спецификация.Расписание = '00010101020000'; Провести(С, В);"#;
    user.write("сроки.bsl", code);
    for (zone, offset) in [("Asia/Omsk", "+06:00"), ("UTC", "Z")] {
        let dry_run = user.ctl(&["провести", "--пробно", "-o", "api", "сроки.bsl"]);
        let objects = userfiles::yaml::documents(&dry_run.env("TZ", zone).ok()).unwrap();
        assert_eq!(
            objects[0]["data"]["a"],
            format!("2027-06-01T09:30:00{offset}")
        );
        assert_eq!(objects[0]["metadata"]["labels"]["a"], "2027-06-01");
        assert_eq!(objects[1]["spec"]["Расписание"], "0 2 * * *");
    }
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved_and_asked_for() {
    let user = User::new();
    let text = std::fs::read_to_string(harness::repository().join("examples/филиалы.bsl")).unwrap();
    user.write("чистый.bsl", &text);
    let clean = user
        .ctl(&["провести", "--пробно", "-o", "api", "чистый.bsl"])
        .ok();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let legacy = |letter| match letter {
        'ё' => 0xb8,
        '—' => 0x97,
        'А'..='я' => (letter as u32 - 'А' as u32 + 0xc0) as u8,
        _ => letter as u8,
    };
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.chars().map(legacy).collect(),
        text.replace('ё', "е\u{308}")
            .replace('й', "и\u{306}")
            .replace(" = ", "\u{a0}=\u{a0}")
            .into_bytes(),
    ] {
        user.write("мои файлы/филиалы.1С", bytes);
        assert_eq!(
            user.ctl(&["-oAPI", "ПРОВЕСТИ\u{a0}—Пробно", "--фаи\u{306}л=мои файлы"])
                .ok(),
            clean
        );
    }
}

#[test]
fn commands_that_need_no_cluster() {
    let user = User::new();
    for example in ["программы/ндс.os", "регламент.yaml"] {
        transcript::copy_example(&user, example);
    }
    user.write("цикл.os", "Пока Истина Цикл\nКонецЦикла");
    user.write(
        "опечатка.bsl",
        "У = Новый Услуга(\"Касса\");\nУ.Спецификация.Тмп = Параметры.Тип;\nПровести(У);",
    );
    user.write(
        "касса/Метаданные.yaml",
        "Вид: Касса\nВидAPI: Till\nМножественное: tills\nРеквизиты: {Мест: Целое}",
    );
    let story = transcript::of(
        &user,
        &[
            "выполнить программы/ндс.os",
            "выполнить цикл.os --предел-шагов 1000",
            "выполнить опечатка.os",
            "провести --пробно регламент.yaml -n Главная_контора -o bsl",
            "провести --пробно опечатка.bsl",
            "провести опечатка.bsl --параметр Тип=NodePort",
            "провести регламент.yaml",
            "конфигуратор касса",
            "конфигуратор программы",
        ],
    );
    insta::assert_snapshot!(story);
    assert!(
        user.ctl(&["виды"])
            .ok()
            .contains("BitrixSite                 оркестратор.бух/v1\n")
    );
}

#[test]
fn help_and_usage_errors_are_in_russian() {
    let user = User::new();
    let story = transcript::of(
        &user,
        &[
            "справка пометить",
            "провисти",
            "провести",
            "провести a --пробна",
            "провести a --параметр Реплики",
            "получить поды -o xml",
            "получить поды -n",
            "получить поды а -l б",
            "выполнить a --предел-шагов много",
            "виды лишнее",
        ],
    );
    insta::assert_snapshot!(story);
    let reference = cli::command_reference();
    let russian = reference.split("\n## kubepkg").next().unwrap();
    for english in ["Usage", "Options", "[default", "[alias", "Print help"] {
        assert!(!russian.contains(english), "{english}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let user = User::new();
    user.write("completion", user.ctl(&["автодополнение", "bash"]).ok());
    let complete = |words: &str| {
        let script = format!(
            "source completion; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _1sctl 1sctl \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        user.command("bash", &["-c", &script]).ok()
    };
    assert_eq!(complete("1sctl выгр"), "выгрузить\n");
    assert_eq!(complete("1sctl получить --подр"), "--подразделение\n");
}

#[test]
fn the_accountants_speak_only_on_a_terminal() {
    let user = User::new();
    let on_terminal = |flag: &str| {
        let script = "import pty, sys; pty.spawn(sys.argv[1:])";
        user.command(
            "python3",
            &["-c", script, env!("CARGO_BIN_EXE_1sctl"), "версия", flag],
        )
    };
    assert!(
        on_terminal("--я-директор")
            .ok()
            .contains("(Тамара Петровна)")
    );
    for silent in [
        on_terminal("--тихо"),
        on_terminal("-ojson"),
        on_terminal("--я-директор").env("CI", "1"),
        user.ctl(&["версия"]),
    ] {
        assert_eq!(silent.ok().lines().count(), 1);
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let user = User::new();
    user.write("много.os", "Для Н = 1 По 50000 Цикл Сообщить(Н) КонецЦикла");
    let script = "set -o pipefail; \"$0\" выполнить много.os | head -1";
    assert_eq!(
        user.command("bash", &["-c", script, env!("CARGO_BIN_EXE_1sctl")])
            .ok(),
        "1\n"
    );
}
