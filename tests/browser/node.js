// An administrator's day on a fresh appliance, with no terminal. NODE, FINGERPRINT and CODE are from its screen.
// The window is either the node's own, or one on the administrator's machine.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";

import { RECOVERY_KEY, isServed, relay, tell, until } from "./window.js";

let [address, dump] = ["", undefined];

const ask = async (method, path) => (await fetch(address + path, { method })).json();
const enter = async () => (await ask("POST", "sessions")).session;
const write = async (text) => ask("POST", `records?session=${await enter()}&text=${text}`);
const records = async () => ask("GET", `records?session=${await enter()}`);

async function firstVisit(window) {
  const { entrance, page } = window;
  await page.goto(process.env.WINDOW);
  await window.sees("У этого узла ещё нет владельца", entrance);
  await window.screen("first-visit");
  const key = await window.saved(() => window.press("Сохранить новый ключ", entrance));
  assert.equal(key.name, RECOVERY_KEY);
  await writeFile(RECOVERY_KEY, key.buffer);
  await entrance.getByLabel("Код с экрана узла").fill(process.env.CODE.replace(/\d/, (digit) => (Number(digit) + 1) % 10));
  await window.enterByKey();
  await window.sees("код не тот", entrance);
  await page.setViewportSize({ width: 360, height: 740 });
  await window.screen("phone-first-visit");
  await page.setViewportSize({ width: 1280, height: 800 });
  await entrance.getByLabel("Код с экрана узла").fill(process.env.CODE);
  await window.press("Стать администратором", entrance);
  await window.sees("Первая база");
  await window.screen("setup");

  await page.keyboard.press("Control+Enter");
  await window.field("Часовой пояс").selectOption({ label: "Самара" });
  await window.press("Записать");
  await window.sees("Часовой пояс: сделано");
  await page.keyboard.press("Control+Enter");
  await window.press("Включить");
  await window.field("Ключ восстановления").waitFor();
  await window.screen("key-asked");
  await window.givesKey();
  await window.sees("Резервные копии: сделано");
  await window.screen("setup-half");
}

async function claims(window) {
  // A node on the office's network has Kubernetes on this port.
  await relay(6443, Number(process.env.API_PORT));
  await window.page.goto(process.env.WINDOW);
  await window.screen("launch-empty");
  await window.press("Добавить…");
  await window.field("Адрес").fill(process.env.NODE);
  await window.field("Отпечаток").fill(process.env.FINGERPRINT);
  await window.field("Код").fill(process.env.CODE);
  await window.press("Добавить");
  await window.press("Стать администратором");
  await window.sees("Вы администратор узла");
  await window.screen("claimed");
  await window.press("Закрыть");
  await window.row(process.env.NODE).getByRole("link", { name: "1Ж:Предприятие" }).click();
  await window.sees("Баз пока нет");
  await window.sees("Тревог нет");
  await window.screen("node-monitor-empty");
}

async function creates(window) {
  await window.press("Создать базу");
  await window.field("Наименование").fill("Учёт");
  await window.field("Шаблон конфигурации").selectOption({ label: "БухгалтерияПредприятия-3.0.202.14" });
  await window.field("Путь публикации").fill("не так");
  await window.screen("base-create");
  await window.press("Создать");
  await window.sees("Пожалуйста, подождите. Вкладку можно закрыть");
  await window.page.reload();
  await window.sees("Вкладку можно закрыть");
  await window.screen("job-working");
  await window.sees("Не получилось");
  await window.screen("job-failed");
  await window.press("Повторить");
  assert.equal(await window.field("Наименование").inputValue(), "Учёт");
  await window.field("Путь публикации").fill("buh");
  await window.press("Создать");
  await window.sees("База «Учёт» создана");
  await window.screen("job-done");
  address = await window.tab.locator("dd a").getAttribute("href");
  assert.equal(address, `http://127.0.0.1:${process.env.HTTP_PORT}/buh/`);
  await until("the infobase", async () => (await fetch(`${address}info`)).ok);
  await write("понедельник");
}

async function dumps(window) {
  await window.go("Главное", "Информационные базы");
  await window.select("Учёт");
  await window.press("Выгрузить");
  await window.field("Скачать на этот компьютер").check();
  await window.press("Выгрузить");
  dump = await window.save();
  assert(dump.name.endsWith(".dt") && dump.buffer.includes("понедельник"), dump.name);
  await window.press("Закрыть");
  await window.screen("bases");
  await write("вторник");
}

async function locks(window) {
  await window.row("Учёт").getByRole("link", { name: "Учёт" }).click();
  await window.sees("веб-клиент");
  await window.screen("base");
  await window.choose("Сеансы", "Заблокировать вход");
  await window.field("Сообщение для людей").fill("Закрываем месяц");
  await window.press("Заблокировать");
  await window.hears("Вход в базу «Учёт» закрыт");
  assert.match(JSON.stringify(await ask("POST", "sessions")), /Закрываем месяц/);
  await window.choose("Сеансы", "Завершить все сеансы");
  await window.press("Завершить");
  await window.sees("В базе никого нет");
  await window.choose("Сеансы", "Разблокировать вход");
  await window.hears("Вход в базу «Учёт» открыт");
}

async function restores(window) {
  await window.press("Восстановить", window.tab.locator(".toolbar"));
  await window.field("Файл с этого компьютера").setInputFiles({ name: dump.name, buffer: dump.buffer, mimeType: "application/octet-stream" });
  await window.press("Далее");
  await window.sees("Вот что произойдёт");
  await window.screen("base-restore");
  assert.doesNotMatch(await window.tab.innerText(), /\.cache/);
  await window.press("Восстановить");
  await window.hears("База «Учёт» восстановлена");
  assert.deepEqual(await records(), ["понедельник"]);
  await window.choose("Обслуживание", "Вернуть прежнее состояние");
  await window.press("Далее");
  await window.press("Вернуть");
  await window.hears("возвращено прежнее состояние");
  assert.deepEqual(await records(), ["понедельник", "вторник"]);
}

async function copies(window) {
  await window.press("Скопировать");
  await window.press("Скопировать");
  await window.sees("Копия «Учёт копия» создана");
  await window.go("Главное", "Монитор руководителя");
  await window.sees("копия базы «Учёт»");
  await window.tab.locator("figure path").first().waitFor({ state: "attached" });
  await window.screen("monitor");
  await window.page.setViewportSize({ width: 360, height: 740 });
  await window.screen("phone-monitor");
  await window.page.setViewportSize({ width: 1280, height: 800 });

  await window.row("Учёт копия").getByRole("link", { name: "Учёт копия" }).click();
  await window.press("Обновить конфигурацию");
  await window.field("Шаблон конфигурации").selectOption({ label: "БухгалтерияПредприятия-3.0.203.11" });
  await window.press("Обновить");
  await window.hears("База «Учёт копия» обновлена");
  await window.tab.getByRole("link", { name: "Документ базы" }).click();
  await window.screen("form-base");
  await window.go("Главное", "Информационные базы");
  await window.select("Учёт копия");
  await window.page.keyboard.press("Delete");
  await window.press("Удалить базу");
  await window.hears("База «Учёт копия» удалена");
}

async function reports(window) {
  await window.go("Отчёты", "Оборотно-сальдовая ведомость");
  await window.sees("Итого");
  await window.screen("balance");
  await window.tab.locator("[name=until]").fill(new Date().toISOString().slice(0, 10));
  await window.press("Сформировать");
  await window.sees(/, с \d\d\.\d\d/);
  await window.tab.locator(".report td.number").first().dblclick();
  await window.sees("coredns-");
  await window.screen("balance-card");
  await window.page.keyboard.press("Escape");
  await window.field("Субконто").selectOption("namespace");
  await window.sees("Ядро-часов");
  await window.screen("balance-namespaces");
  assert.match((await window.saved(() => window.choose("Еще", "Вывести список в Excel"))).name, /xlsx$/);
  await window.go("Отчёты", "Перезапуски за период");
  await window.sees(/Перезапусков/);
  await window.go("Персонал", "Поды");
  await window.row("coredns").getByRole("link").click();
  await window.press("Журнал");
  await window.sees("CoreDNS-");
  await window.screen("pod-log");
}

async function packages(window) {
  await window.go("Покупки", "Закупленные пакеты");
  await window.screen("packages");
  await window.select("kuberoot-assnetes");
  await window.press("Закрепить / Открепить");
  await window.sees("версия закреплена");
  await window.go("Покупки", "Прайс-лист");
  await window.sees("1c-crm");
  await window.screen("price-list");
}

async function administers(window) {
  await window.go("Администрирование", "Часовой пояс и прокси");
  await window.press("Часовой пояс");
  await window.field("Часовой пояс").selectOption({ label: "Омск" });
  await window.press("Записать");
  await window.sees("Asia/Omsk");

  await window.go("Администрирование", "Пользователи");
  await window.press("Добавить");
  await window.field("Имя").fill("Ревизор");
  await window.press("Добавить");
  if (isServed) await window.sees(/^(\d{4}-){3}\d{4}$/);
  else assert.equal(JSON.parse((await window.save()).buffer).users[0].user.as, "Ревизор");
  await window.press("Закрыть");
  await window.select("Ревизор");
  await window.screen("people");
  await window.press("Удалить");
  await window.sees("перестанут действовать");
  await window.press("Удалить");
  await window.hears("Пользователь «Ревизор» удалён");
  await window.row("Ревизор").waitFor({ state: "detached" });

  await window.go("Администрирование", "Сертификаты");
  await window.screen("certificates");
  await window.press("Скачать сертификат узла");
  const served = await fetch(new URL("/.well-known/ca.crt", address));
  assert.deepEqual((await window.save()).buffer, Buffer.from(await served.arrayBuffer()));

  await window.go("Администрирование", "Состояние узла");
  await window.screen("node");
  await window.press("Журнал", window.row("etcd"));
  await window.sees("Журнал службы etcd");
  await window.go("Администрирование", "Журнал регистрации");
  await window.screen("events");
  await window.go("Администрирование", "Внешнее хранилище");
  await window.screen("storage");
}

async function backsUp(window) {
  await window.go("Администрирование", "Резервные копии");
  await window.press("Расписание");
  await window.screen("backup-schedule");
  await window.press("Включить");
  await window.givesKey();
  await window.hears("каждые 24 ч");
  await window.sees("каждые 24 ч, считая от 03:00");
  await window.row(".backup").waitFor();
  await window.press("Сделать и скачать");
  await window.givesKey();
  const backup = await window.save();
  await window.press("Закрыть");
  await window.screen("backups");
  await write("среда");
  await window.press("Восстановить из файла");
  await window.field("Файл копии").setInputFiles(backup.path);
  await (isServed ? window.givesKey() : window.press("Далее"));
  await window.sees("пропадут");
  await window.press("Заменить все данные");
  await (isServed ? window.logIn() : window.hears("Узел восстановлен из копии"));
  await until("the infobase", async () => (await fetch(`${address}info`).catch(() => ({}))).ok);
  assert.deepEqual(await records(), ["понедельник", "вторник"]);
}

await tell([isServed ? firstVisit : claims, creates, dumps, locks, restores, copies, reports, packages, administers, backsUp]);
