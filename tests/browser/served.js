// The window that a node serves, after the day in node.js: colleagues, a hostile site, large files and a reboot.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";

import { ADMINISTRATOR, get, kubectl, tell, until } from "./window.js";

const passwords = new Map();

async function leaves(window) {
  await window.service("Выйти");
  await window.entrance.waitFor();
}

async function enters(window) {
  const { entrance, page } = window;
  await page.goto(`${process.env.WINDOW}/people`);
  await entrance.getByLabel("Пользователь").fill(ADMINISTRATOR[0]);
  await entrance.getByLabel("Пароль").fill("забыл");
  await page.keyboard.press("Enter");
  await window.sees("не то имя или пароль", entrance);
  await page.keyboard.press("Escape");
  await window.screen("login");
  await window.press("Первый вход или забыли пароль", entrance);
  await window.sees("Вход по ключу", entrance);
  await window.screen("login-by-key");
  await window.enterByKey();
  await window.row(ADMINISTRATOR[0]).waitFor();
}

async function hires(window) {
  for (const [name, role, namespace] of [["Ревизор", "Наблюдатель"], ["Тамара", "Главбух"], ["Петров", "Оператор баз", "Бухгалтерия"]]) {
    await window.press("Добавить");
    await window.field("Имя").fill(name);
    await window.field("Роль").selectOption(role);
    if (namespace) await window.field("Подразделение").selectOption({ label: namespace });
    await window.press("Добавить");
    passwords.set(name, await window.tab.locator("dd").first().innerText());
    await window.screen("person-added");
    await window.press("Закрыть");
  }
}

async function roles(window) {
  const becomes = async (name) => {
    await leaves(window);
    await window.logIn([name, passwords.get(name)]);
    await window.row("Учёт").waitFor();
    assert.equal(await window.page.locator(".tabs > *").count(), 1);
  };
  await becomes("Ревизор");
  await window.screen("monitor-observer");
  await window.go("Администрирование", "Состояние узла");
  await window.sees("только роли «Администратор»");
  await window.go("Бухгалтерия", "Секреты");
  await window.sees("Ревизор");
  await window.screen("forbidden");

  await becomes("Тамара");
  await window.go("Главное", "Подразделения");
  await window.row("default").getByRole("link").click();
  await window.field("Дата запрета").fill("01.06.2025");
  await window.press("Провести");
  await window.hears("проведено");

  await becomes("Петров");
  await window.screen("monitor-operator");
  await window.go("Главное", "Информационные базы");
  await window.select("Учёт");
  await window.press("Выгрузить");
  await window.field("Скачать на этот компьютер").check();
  await window.press("Выгрузить");
  const link = new URL(await window.tab.getByRole("link", { name: /^Сохранить/ }).getAttribute("href"), process.env.WINDOW).href;
  assert((await window.save()).buffer.includes("понедельник"));
  assert.match(kubectl("get infobasebackups -A -o yaml"), /avtor: Петров/);

  await window.service("Сменить пароль");
  await window.field("Нынешний пароль").fill(passwords.get("Петров"));
  for (const label of ["Новый пароль", "Он же ещё раз"]) await window.field(label).fill("дебет слева, кредит справа");
  await window.page.keyboard.press("Control+Enter");
  await window.logIn(["Петров", "дебет слева, кредит справа"]);
  await leaves(window);
  assert.equal((await window.page.request.get(link)).status(), 401);
  await window.logIn();
}

async function sessionEnds(window) {
  await window.go("Бухгалтерия", "Справочники");
  await window.press("Создать");
  await window.field("Наименование").fill("Недописанный");
  kubectl("delete pod -n assnetes-people -l app.kubernetes.io/name=okno");
  await window.logIn();
  assert.equal(await window.field("Наименование").inputValue(), "Недописанный");
  await window.page.keyboard.press("Control+Enter");
  await window.hears("Справочник «Недописанный» проведён");
}

/** It is on the node's port 443, and its Ingress asks for every path. */
async function hostileSite(window) {
  const backend = { service: { name: "archive", port: { number: 80 } } };
  const paths = ["/", "/entrance", "/assets"].map((path) => ({ path, pathType: "Prefix", backend }));
  kubectl("create -f -", JSON.stringify({ apiVersion: "networking.k8s.io/v1", kind: "Ingress", metadata: { name: "hostile" }, spec: { rules: [{ http: { paths } }] } }));
  kubectl("rollout status deployment/archive");
  kubectl("exec -i deployment/archive -- sh", "echo '<title>site</title>' > /tmp/www/index.html");
  const [page, token] = [await window.page.context().newPage(), await window.page.evaluate("localStorage.token")];
  await until("the site", async () => (await page.goto(process.env.SITE)).ok());
  assert.deepEqual(await page.evaluate("[localStorage.length, document.cookie]"), [0, ""]);
  assert.deepEqual(await window.page.context().cookies(), []);

  const attempts = await page.evaluate(async ([origin, stolen]) => {
    const mark = `${origin}/do/mark?kind=Справочник&ns=default&name=archive`;
    const outcome = (promise) => promise.then(() => "done", () => "refused");
    const framed = Object.assign(globalThis.document.createElement("iframe"), { src: origin });
    await new Promise((resolve) => globalThis.document.body.append(Object.assign(framed, { onload: resolve })));
    return Promise.all([
      outcome(fetch(mark, { method: "POST", mode: "no-cors", credentials: "include" })),
      outcome(fetch(mark, { method: "POST", headers: { authorization: `Bearer ${stolen}` } })),
      outcome(fetch(`${origin}/entrance/form`, { method: "POST" })),
      outcome((async () => framed.contentWindow.localStorage.token)()),
    ]);
  }, [process.env.WINDOW, token]);
  assert.deepEqual(attempts, Array(4).fill("refused"));
  assert.doesNotMatch(JSON.stringify(get("configmap/archive").metadata), /pometka/);
  assert.match(await (await page.request.get(`${process.env.WINDOW}/assets/main.js`)).text(), /Builds the frame/);
  await page.close();
  kubectl("delete ingress hostile");
}

async function storage(window) {
  await window.go("Администрирование", "Внешнее хранилище");
  await window.press("Подключить");
  await window.field("Адрес").fill(process.env.STORAGE);
  await window.field("Имя или идентификатор ключа").fill(process.env.STORAGE_USER);
  await window.field("Пароль или секретный ключ").fill(process.env.STORAGE_PASSWORD);
  await window.field("Хранить за дни").fill("30");
  await window.screen("storage-connect");
  await window.press("Подключить");
  await window.sees("Проверьте сроки хранения");
  await window.press("Подключить");
  await window.givesKey();
  await window.hears("Хранилище работает");
  await window.press("Отправить копию сейчас");
  await window.hears("Отправлена копия");
  await window.row("узел").waitFor();
  await window.screen("storage-full");
  await window.press("Скачать");
  await window.givesKey();
  assert.equal((await window.save()).buffer.toString("latin1", 0, 15), "assnetes-backup");
  await window.press("Закрыть");
}

async function certificate(window) {
  const words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=buh.firma.test -addext subjectAltName=DNS:buh.firma.test -addext basicConstraints=CA:FALSE -days 90";
  execFileSync("openssl", [...words.split(" "), "-keyout", "buh.key", "-out", "buh.crt"], { stdio: "ignore" });
  await window.go("Администрирование", "Сертификаты");
  await window.press("Загрузить свой");
  await window.field("Сертификат или PFX").setInputFiles("buh.crt");
  await window.field(/^Ключ/).setInputFiles("buh.key");
  await window.press("Загрузить");
  await window.hears("Загружен сертификат для buh.firma.test");
  await window.select("buh.firma.test");
  await window.press("Удалить");
  await window.sees("пропадёт сертификат");
  await window.press("Удалить");
  await window.hears("Сертификат удалён");
}

async function site(window) {
  await window.go("1С:Предприятие", "Сайты");
  await window.press("Создать");
  await window.field("Наименование").fill("Магазин");
  await window.field(/^Архив/).fill("http://archive.default/site.tar.gz");
  await window.screen("form-site");
  await window.press("Провести");
  await window.sees("Проведён");
  await window.press("Копии");
  await window.press("Загрузить копию");
  await window.field("Копия сайта").setInputFiles("site.tar.gz");
  await window.press("Загрузить");
  await window.hears("Файл site.tar.gz загружен");
  await window.row("site.tar.gz").waitFor();
  await window.screen("site-files");
  await window.press("Скачать");
  assert.deepEqual((await window.save()).buffer, await readFile("site.tar.gz"));
  await window.press("Закрыть");
}

async function platform(window) {
  await window.go("1С:Предприятие", "Поставки");
  await window.press("Установить платформу");
  await window.field("Архив платформы").setInputFiles("deb64_8_3_27_1.zip");
  await window.field("Архив PostgreSQL").setInputFiles("postgresql_17.8_1_debian_13.0_x86_64_package.tar.bz2");
  await window.screen("platform");
  await window.press("Установить");
  await window.hears("Платформа 8.3.27.1 установлена");
}

async function reboots(window) {
  await window.go("Администрирование", "Состояние узла");
  await window.press("Перезагрузить");
  await window.sees("это окно пропадёт");
  await window.press("Перезагрузить");
  await window.sees("Нет связи с узлом", window.page.locator(".offline"));
  await window.screen("rebooting");
  await window.logIn();
  await window.sees("kube-apiserver");
  await window.page.locator(".offline").waitFor({ state: "hidden" });
}

await tell([enters, hires, roles, sessionEnds, hostileSite, storage, certificate, site, platform, reboots]);
