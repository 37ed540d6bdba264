//! `#Использовать` in programs, manifests and operators.

use harness::User;

use crate::Programs;
use crate::manual::Page;

const NAMES: &str =
    "Функция Книга(Имя) Экспорт\n\tК = Новый Справочник(Имя);\n\tВозврат К;\nКонецФункции";

#[test]
fn the_manuals_manifests_share_a_module() {
    let user = User::new();
    Page::read("docs/reference/language.md").write_files(&user);
    // A common module beside the manifests is not one of them.
    user.write("контора/Имена.bsl", NAMES);
    user.write(
        "контора/склад.bsl",
        "#Использовать Имена\nПровести(Имена.Книга(\"Склад\"));",
    );
    let post = || user.ctl(&["провести", "--пробно", "-o", "api", "контора"]);
    let objects: Vec<serde_json::Value> = userfiles::yaml::documents(&post().ok()).unwrap();
    let names = Vec::from_iter(objects.iter().map(|object| &object["metadata"]["name"]));
    assert_eq!(names, ["kassa", "sklad"]);
    assert_eq!(objects[0]["metadata"]["labels"]["otdel"], "buh");

    user.write(
        "контора/Имена.bsl",
        NAMES.replace("\tВозврат", "\tК.Метаданные.Метко = 1;\n\tВозврат"),
    );
    let refusal = post().fails();
    assert!(refusal.contains("контора/Имена.bsl:3:"), "{refusal}");
}

#[test]
fn no_path_leads_out_of_the_folder() {
    let user = User::new();
    let outside = user.write("чужое/Тайна.bsl", "Сообщить(\"прочитано\")");
    user.write("своё/общее/Своя.os", "Сообщить(\"своя\")");
    std::os::unix::fs::symlink(&outside, user.path("своё/Файл.bsl")).unwrap();
    std::os::unix::fs::symlink("../чужое", user.path("своё/каталог")).unwrap();
    let run = |path: &str| {
        user.write("своё/п.os", format!("\n#Использовать \"{path}\""));
        user.ctl(&["выполнить", "своё/п.os"])
    };
    assert_eq!(run("общее").ok(), "своя\n");
    for (path, cause) in [
        ("../чужое/Тайна.bsl", "за пределы каталога"),
        (outside.to_str().unwrap(), "за пределы каталога"),
        ("Файл.bsl", "ссылка"),
        ("каталог/Тайна.bsl", "ссылка"),
        (".", "ссылка"),
    ] {
        let refusal = run(path).fails();
        assert!(
            refusal.contains(cause) && refusal.contains("своё/п.os:2:1"),
            "{refusal}"
        );
    }
}

#[test]
fn a_published_operator_carries_the_modules_that_it_uses() {
    let user = User::new();
    crate::cluster::operators::write_example(&user);
    let folder = "kontora/obrabotki/pamyatki";
    user.write(
        format!("{folder}/Ещё.bsl"),
        "#Использовать \"общее\"\nПроцедура П() Имена.Книга(1) КонецПроцедуры",
    );
    let module = format!("{folder}/общее/Имена.bsl");
    let publish = || user.ctl(&["опубликовать", "kontora", "--to", "site"]);
    user.write(&module, NAMES.replace("Справочник", "Справочнек"));
    let refusal = publish().fails();
    assert!(refusal.contains("pamyatki/общее/Имена.bsl:2:"), "{refusal}");

    user.write(&module, NAMES);
    publish().ok();
    let unpack = "find site -type f -size -100k -exec tar -xOf {} obrabotki/pamyatki/общее/Имена.bsl ';' 2>/dev/null";
    assert_eq!(user.command("sh", &["-c", unpack]).ok(), NAMES);
}
