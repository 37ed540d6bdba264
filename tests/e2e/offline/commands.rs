//! The command trees of both programs.

use clap::{Arg, ArgAction, Command};
use harness::User;

use crate::{Programs, transcript};

fn spellings(flag: &Arg) -> Vec<String> {
    let longs = flag.get_long().into_iter();
    let longs = longs.chain(flag.get_all_aliases().unwrap_or_default());
    let longs = longs.map(|long| format!("--{long}"));
    Vec::from_iter(longs.chain(flag.get_short().map(|short| format!("-{short}"))))
}

#[test]
fn every_command_and_flag_of_the_release_is_accepted() {
    let mut trees = cli::command_trees();
    trees.iter_mut().for_each(Command::build);
    for line in include_str!("commands-0.1.txt").lines().skip(1) {
        let (flags, path): (Vec<_>, Vec<_>) = line.split(' ').partition(|w| w.starts_with('-'));
        let mut command = trees.iter().find(|one| one.get_name() == path[0]).unwrap();
        for names in &path[1..] {
            let find = |name| command.find_subcommand(name).expect(line);
            let found = Vec::from_iter(names.split('|').map(find));
            assert!(
                found.iter().all(|one| std::ptr::eq(*one, found[0])),
                "{line}"
            );
            command = found[0];
        }
        for flag in flags {
            let name = flag.trim_end_matches('=').to_owned();
            let found = (command.get_arguments()).find(|one| spellings(one).contains(&name));
            let takes_value = found.map(|one| one.get_action().takes_values());
            assert_eq!(takes_value, Some(flag.ends_with('=')), "{flag} in {line}");
        }
    }
}

/// Each command and flag below `command`: where it is, its names, and its help.
fn entries(command: &Command, place: &str, all: &mut Vec<(String, Vec<String>, String)>) {
    for flag in command.get_arguments().filter(|one| !one.is_hide_set()) {
        if !matches!(flag.get_action(), ArgAction::Help | ArgAction::Version) {
            let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
            all.push((format!("{place} {}", flag.get_id()), spellings(flag), help));
        }
    }
    for inner in command.get_subcommands().filter(|one| !one.is_hide_set()) {
        let place = format!("{place} {}", inner.get_name());
        let names = inner.get_name_and_visible_aliases().into_iter();
        let help = inner
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default();
        all.push((place.clone(), names.map(String::from).collect(), help));
        entries(inner, &place, all);
    }
}

#[test]
fn every_command_and_flag_has_both_languages() {
    let is_russian = |text: &String| text.contains(|letter| matches!(letter, 'А'..='я'));
    let [kubepkg, ctl] = cli::command_trees();
    let (mut english, mut russian) = (Vec::new(), Vec::new());
    entries(&kubepkg, "kubepkg", &mut english);
    entries(&ctl, "1sctl", &mut russian);
    for (place, names, help) in &english {
        assert!(!help.is_empty() && !is_russian(help), "{place}");
        assert!(!names.iter().any(is_russian), "{place}");
    }
    for (place, names, help) in &russian {
        assert!(is_russian(help), "{place} has no Russian help");
        // Arguments have no names, and these names have no translation.
        let is_foreign =
            |name: &String| ["--kubeconfig", "--helm", "--dns", "--ntp"].contains(&name.as_str());
        if !names.is_empty() && !names.iter().any(is_foreign) {
            assert!(names.iter().any(is_russian), "{place} has no Russian name");
            let is_english = |name: &String| name.is_ascii() && name.len() > 2;
            assert!(names.iter().any(is_english), "{place} has no English name");
        }
    }
    let packages = ctl.find_subcommand("пакеты").unwrap();
    for name in kubepkg.get_subcommands().map(Command::get_name) {
        let found = packages.find_subcommand(name).or(ctl.find_subcommand(name));
        assert!(found.is_some(), "1sctl lacks {name}");
    }
}

#[test]
fn a_mistake_gets_its_next_step_in_russian() {
    let user = User::new();
    user.write("манифест.bsl", "Провести(Новый Структура);");
    for (line, expected) in [
        ("выполнить манифест.bsl", "«1sctl провести»"),
        ("обработать . --адрес-проб 8080", "нужен адрес с портом"),
        ("обработать касса", "«касса»: нет такого файла или папки"),
        ("закупить a --таймаут скоро", "нужен срок с единицей"),
        (
            "пакеты оператор --адрес-проб порт",
            "нужен адрес вида :8080",
        ),
        (
            "пакеты оператор --метка-подразделения a",
            "метка пишется как",
        ),
        ("опубликовать a --куда b --срок 0s", "не короче секунды"),
    ] {
        let refusal = user.ctl(&Vec::from_iter(line.split(' '))).fails();
        assert!(refusal.contains(expected), "{line}: {refusal}");
    }
}

#[test]
fn a_maintainer_can_work_in_russian() {
    let user = User::new();
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kassa}}";
    user.write("касса.yaml", manifest);
    let story = transcript::of(
        &user,
        &[
            "пакеты рецепт kassa --манифест касса.yaml --версия один",
            "пакеты рецепт kassa --манифест касса.yaml -n kassy --версия 1.2.0",
            "пакеты проверить kassa",
            "пакеты поставщики ключи ключ",
            "пакеты доверие корень создать --корневой-ключ ключ.pub",
            "пакеты доверие корень создать --поручить склад",
            "опубликовать kassa --куда сайт --ключ-из-переменной ABSENT",
            "опубликовать kassa --куда сайт --ключ-подписи ключ.key --адрес https://price.invalid",
            "пакеты отозвать kassa --из сайт --причина брак",
            "пакеты отозвать kassa@1.2.0 --из сайт --причина брак --ключ-подписи ключ.key",
            "пакеты состав --прайс-лист сайт",
            "пакеты сверить ~1.2 1.2.5 1.3.0",
            "пакеты сверить ~1.2 1.2.5-rc.1",
        ],
    );
    insta::assert_snapshot!(story);
    let refusal = user.ctl(&["пакеты", "сверить", "~один", "1.0.0"]).run();
    assert_eq!(refusal.code, 2);
}
