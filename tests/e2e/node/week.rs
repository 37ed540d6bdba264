//! An administrator's week with one infobase, as the guide's chapter tells it.

use harness::{Run, User};
use reqwest::Method;
use serde_json::{Value, json};

use super::Node;
use super::web::{awaits, browser};
use crate::Programs;
use crate::manual::{Page, shell};

const PASSWORD: &str = "it's \"тайна\" $(id)";
const YES: &str = "да\n";

struct Week<'a> {
    user: &'a User,
    chapter: Page,
    /// Of the person who gives the commands.
    kubeconfig: &'a str,
}

/// People who work in a published infobase.
struct Office(String);

#[test]
fn an_infobase_is_created_dumped_copied_locked_updated_restored_and_deleted() {
    let user = &User::baker();
    let node = Node::demo(user);
    let owner = Week::of(user, ".kube/config");
    let office = owner.creates(&node);
    owner.tells_the_password(&office);
    let week = owner.hires("Дежурный", "Оператор баз", "operator.kubeconfig");
    week.dumps(&office);
    let copy = week.copies(&office);
    week.locks_and_ends_sessions(&office);
    // Most of the time goes on waiting for pods, so work on different infobases overlaps.
    std::thread::scope(|scope| {
        scope.spawn(|| week.deletes(&copy));
        week.updates_and_undoes(&office);
    });
    owner.tells_namesakes_apart();
    std::thread::scope(|scope| {
        scope.spawn(|| owner.follow("Описать базу манифестом", ""));
        week.restores(&office);
    });

    let observer = owner.hires("Ревизор", "Наблюдатель", "observer.kubeconfig");
    assert_eq!(observer.names(), ["Бухгалтерия", "Учёт"]);
    observer.refuses("скачать Учёт", "нет права входить");
    super::window::admits_only_its_people(user, &node);
    node.stop();
}

impl<'a> Week<'a> {
    fn of(user: &'a User, kubeconfig: &'a str) -> Self {
        Self {
            user,
            chapter: Page::chapter("базы"),
            kubeconfig,
        }
    }

    fn hires(&self, name: &str, role: &str, kubeconfig: &'a str) -> Self {
        let mut add = vec!["пользователь", "добавить", name, "--роль", role];
        if role == "Оператор баз" {
            add.extend(["-n", "Бухгалтерия"]);
        }
        self.user.ctl(&add).arg("--выход").arg(kubeconfig).ok();
        Self::of(self.user, kubeconfig)
    }

    /// Runs a section's commands as a person who answers `input`, and gives all that they see.
    #[track_caller]
    fn follow(&self, title: &str, input: &str) -> String {
        let section = self.chapter.section(title);
        section.write_files(self.user);
        let script = section.texts("sh").concat();
        let started = std::time::Instant::now();
        let done = shell(self.user, &format!("exec 2>&1\n{script}"));
        let seen = done.env("KUBECONFIG", self.kubeconfig).stdin(input).ok();
        println!("{script}{seen}({:.0?})\n", started.elapsed());
        seen
    }

    fn base(&self, words: &str) -> Run {
        let words = Vec::from_iter(["база"].into_iter().chain(words.split(' ')));
        self.user.ctl(&words).env("KUBECONFIG", self.kubeconfig)
    }

    #[track_caller]
    fn refuses(&self, words: &str, cause: &str) {
        let refusal = self.base(words).fails();
        println!("1sctl база {words}\n{refusal}");
        assert!(refusal.contains(cause), "{words}: {refusal}");
    }

    #[track_caller]
    fn listed(&self, words: &str) -> Vec<Value> {
        serde_json::from_str(&self.base(&format!("{words} -o json")).ok()).unwrap()
    }

    fn names(&self) -> Vec<Value> {
        let all = self.listed("список").into_iter();
        all.map(|mut base| base["Имя"].take()).collect()
    }

    #[track_caller]
    fn row(&self, name: &str) -> Value {
        let mut all = self.listed("список").into_iter();
        all.find(|base| base["Имя"] == name).unwrap()
    }

    /// The names of the namespace's documents of these kinds.
    fn documents(&self, kinds: &str) -> String {
        let get = ["get", kinds, "-n", "buhgalteriya", "-o=name"];
        self.user.kubectl(&get).ok()
    }

    fn creates(&self, node: &Node) -> Office {
        self.refuses(
            "создать Учёт --шаблон БухгалтерияПредприятие-3.0.202.14",
            "имелось в виду «БухгалтерияПредприятия-3.0.202.14»",
        );
        self.refuses("создать Учёт --из нет.dt", "нет ни на этой машине");
        assert_eq!(self.documents("serverclusters"), "");

        let seen = self.follow("Создать базу", "");
        let address = format!("http://127.0.0.1:{}/uchyot/", node.http_port());
        assert!(seen.lines().any(|line| line == address), "{seen}");
        assert!(seen.contains("работает заглушка"), "{seen}");
        awaits("200", browser().get(format!("{address}info")));
        let office = Office(address);
        assert_eq!(office.version(), "3.0.202.14");
        let row = self.row("Учёт");
        assert!(row["Размер"].as_u64() > Some(1 << 20), "{row}");
        assert!(row["ТомВыгрузок"]["Свободно"].as_u64() > Some(0), "{row}");
        let nightly = &node.get(&["infobasebackups", "-n", "buhgalteriya"])[0]["spec"];
        assert_eq!(nightly["Расписание"], "0 2 * * *");
        assert_eq!(nightly["РасписаниеПроверки"], "0 4 * * 0");

        self.refuses("создать учёт", "база «Учёт» уже есть");
        self.refuses("создать Склад --адрес uchyot", "уже занят");
        self.refuses("сеансы Учот", "имелось в виду «Учёт»");
        self.refuses("откатить учет --да", "нет прежнего состояния");
        office
    }

    fn tells_the_password(&self, office: &Office) {
        let session = office.enter();
        let user = [
            ("session", session.as_str()),
            ("user", "Администратор"),
            ("password", PASSWORD),
        ];
        assert_eq!(office.ask(Method::POST, "users", &user).0, 201);
        office.leave(&session);
        let title = "Сообщить узлу пароль администратора базы";
        self.follow(title, &format!("{PASSWORD}\n"));
        // All that follows needs the right one to have stayed.
        let wrong = self.base("администратор Учёт Администратор").stdin("нет\n");
        let refusal = wrong.fails();
        assert!(refusal.contains("оставил прежние"), "{refusal}");
    }

    fn dumps(&self, office: &Office) {
        office.write("понедельник");
        let session = office.enter();
        self.follow("Выгрузить базу в файл", "");
        office.leave(&session);
        let dump = std::fs::read_to_string(self.user.path("учёт.dt")).unwrap();
        assert!(dump.contains("понедельник"), "{dump}");
        let cut = &dump.as_bytes()[..dump.len() - 5];
        self.user.write("обрезанная.dt", cut);
        self.refuses("выгрузить Учёт --выход учёт.dt", "уже есть");
        let dumps = self.listed("выгрузки Учёт");
        assert_eq!(dumps.len(), 1, "{dumps:?}");
        assert_eq!(dumps[0]["Размер"], dump.len());
        assert_eq!(self.row("Учёт")["ПоследняяВыгрузка"], dumps[0]);
    }

    fn copies(&self, office: &Office) -> Office {
        office.write("вторник");
        let seen = self.follow("Сделать копию для опытов", "");
        let copy = Office(seen.lines().last().unwrap().to_owned());
        awaits("200", browser().get(format!("{}info", copy.0)));
        copy.write("опыт");
        assert_eq!(copy.records(), json!(["понедельник", "вторник", "опыт"]));
        assert_eq!(office.records(), json!(["понедельник", "вторник"]));
        let marks =
            |name| ["Копия", "РегламентныеЗадания"].map(|field| self.row(name)[field].take());
        assert_eq!(marks("Проба"), [json!("Учёт"), json!(false)]);
        assert_eq!(marks("Учёт"), [json!(null), json!(true)]);
        copy
    }

    fn locks_and_ends_sessions(&self, office: &Office) {
        let (first, second) = (office.enter(), office.enter());
        let seen = self.follow("Посмотреть, кто работает, и закрыть вход", "");
        assert_eq!(seen.matches("веб-клиент").count(), 2, "{seen}");
        let (code, refusal) = office.knock("");
        assert!(
            code == 403 && refusal.to_string().contains("Закрываем месяц"),
            "{refusal}"
        );
        let (code, with_code) = office.knock("123");
        assert_eq!(code, 201, "{with_code}");
        let list = self.base("список").ok();
        println!("{list}");
        assert!(
            list.contains("вход закрыт до") && list.contains("копия базы «Учёт»"),
            "{list}"
        );

        let mut sessions = self.listed("сеансы Учёт").into_iter();
        let one = sessions.find(|one| one["Идентификатор"] == first).unwrap();
        assert_eq!(one["Пользователь"], "Администратор");
        assert!(
            one["Начат"].is_string() && one["Активен"].is_string(),
            "{one}"
        );
        self.refuses("завершить-сеансы Учёт 999 --да", "нет сеанса 999");
        let end = format!("завершить-сеансы Учёт {}", one["Номер"]);
        self.refuses(&end, "ничего не изменено");
        assert_eq!(office.session(&first).0, 200);
        self.base(&end).arg("--да").ok();
        assert_eq!([&first, &second].map(|id| office.session(id).0), [410, 200]);

        self.follow("Завершить сеансы и открыть вход", YES);
        assert_eq!(office.session(&second).1["reason"], "Зайдите через полчаса");
        assert_eq!(self.row("Учёт")["Блокировка"], Value::Null);
        for _ in 0..4 {
            office.enter();
            self.base("завершить-сеансы Учёт --да").ok();
        }
        assert_eq!(self.documents("sessionterminations").lines().count(), 5);
    }

    fn updates_and_undoes(&self, office: &Office) {
        let session = office.enter();
        let seen = self.follow("Обновить конфигурацию", YES);
        assert!(seen.contains("завершится сеанс"), "{seen}");
        assert_eq!(office.session(&session).0, 410);
        assert_eq!(office.version(), "3.0.203.11");
        office.write("среда");
        assert_eq!(office.records(), json!(["понедельник", "вторник", "среда"]));

        self.follow("Отменить обновление", YES);
        assert_eq!(office.version(), "3.0.202.14");
        assert_eq!(office.records(), json!(["понедельник", "вторник"]));
        // Only the state that the undo has set aside has Wednesday's record.
        let again = "обновить Учёт --шаблон БухгалтерияПредприятия-3.0.203.11";
        self.refuses(again, "хранилось для отката");
    }

    fn restores(&self, office: &Office) {
        self.user.write("чужая.dt", "PK\u{3}\u{4}");
        let session = office.enter();
        self.refuses("восстановить Учёт --из обрезанная.dt --да", "обрезана");
        self.refuses("восстановить Учёт --из чужая.dt --да", "не выгрузка");
        self.refuses("восстановить Учёт --из учёт.dt", "ничего не изменено");
        office.leave(&session);
        assert_eq!(office.records(), json!(["понедельник", "вторник"]));

        self.follow("Восстановить базу из выгрузки", YES);
        assert_eq!(office.records(), json!(["понедельник"]));
        // The failed ones are withdrawn, and the uploaded files are gone.
        assert_eq!(self.documents("infobaserestores").lines().count(), 2);
        let dumps = self.listed("выгрузки Учёт");
        let kinds = Vec::from_iter(dumps.iter().map(|dump| dump["Вид"].clone()));
        assert_eq!(kinds, ["Разовая", "ПередОбновлением"]);
        println!("{}", self.base("выгрузки Учёт").ok());

        let delete = format!(
            "удалить-выгрузку Учёт {}",
            dumps[0]["Имя"].as_str().unwrap()
        );
        self.refuses(&delete, "пропадёт файл");
        self.base(&format!("{delete} --прежнее --да")).ok();
        assert_eq!(self.listed("выгрузки Учёт"), dumps[1..]);
        self.refuses("откатить Учёт --да", "нет прежнего состояния");
    }

    fn tells_namesakes_apart(&self) {
        let branch = "[{Вид: Подразделение, Метаданные: {Имя: Филиал}},
            {Вид: ИБ, Метаданные: {Имя: Учёт, Подразделение: Филиал}, Спецификация: {КластерСерверов: Свой}}]";
        self.user.ctl(&["провести", "-"]).stdin(branch).ok();
        self.refuses("удалить Учёт --да", "-n: buhgalteriya, filial");
        self.refuses("выгрузить Учёт -n Филиал", "ещё не работает");
        assert_eq!(self.names(), ["Учёт", "Учёт"]);
        self.base("удалить Учёт -n Филиал --да").ok();
        assert_eq!(self.row("Учёт")["Подразделение"], "buhgalteriya");
    }

    fn deletes(&self, copy: &Office) {
        self.refuses("удалить Проба", "пропадут все её данные");
        assert_eq!(copy.records()[2], "опыт");
        self.follow("Удалить базу", YES);
        awaits("404", browser().get(format!("{}info", copy.0)));
        self.refuses("создать Проба --из обрезанная.dt", "не создана");
        let left = self.documents("infobases,publications,infobasebackups");
        assert!(!left.contains("proba"), "{left}");
        let list = "exec -n buhgalteriya osnovnoj-pg-0 -- psql -U postgres -Atl";
        let databases = self.user.kubectl(&Vec::from_iter(list.split(' '))).ok();
        assert!(
            databases.contains("uchyot|") && !databases.contains("proba"),
            "{databases}"
        );
    }
}

impl Office {
    fn ask(&self, method: Method, path: &str, query: &[(&str, &str)]) -> (u16, Value) {
        let request = browser().request(method, format!("{}{path}", self.0));
        let answer = request.query(query).send().unwrap();
        (answer.status().as_u16(), answer.json().unwrap_or_default())
    }

    fn version(&self) -> Value {
        self.ask(Method::GET, "info", &[]).1["version"].take()
    }

    fn knock(&self, code: &str) -> (u16, Value) {
        let login = [
            ("user", "Администратор"),
            ("password", PASSWORD),
            ("uc", code),
        ];
        self.ask(Method::POST, "sessions", &login)
    }

    #[track_caller]
    fn enter(&self) -> String {
        let (code, answer) = self.knock("");
        assert_eq!(code, 201, "{answer}");
        answer["session"].as_str().unwrap().to_owned()
    }

    fn session(&self, session: &str) -> (u16, Value) {
        self.ask(Method::GET, &format!("sessions/{session}"), &[])
    }

    /// Closes a session, which must not have been cut.
    #[track_caller]
    fn leave(&self, session: &str) {
        let (code, answer) = self.ask(Method::DELETE, &format!("sessions/{session}"), &[]);
        assert_eq!(code, 200, "{answer}");
    }

    #[track_caller]
    fn write(&self, text: &str) {
        let session = self.enter();
        let record = [("session", session.as_str()), ("text", text)];
        assert_eq!(self.ask(Method::POST, "records", &record).0, 201);
        self.leave(&session);
    }

    #[track_caller]
    fn records(&self) -> Value {
        let session = self.enter();
        let (_, records) = self.ask(Method::GET, "records", &[("session", &session)]);
        self.leave(&session);
        records
    }
}
