// Lists, forms and queries, on a cluster with the general operators and the manual's Памятка, on a Sunday.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";

import { get, kubectl, relay, tell, until } from "./window.js";

const MARKUP = `<img src=x onerror="document.title='broken'">`;
const apply = (...items) => kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
const configMap = (name, data = {}, namespace = "default") => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data });

async function enters(window) {
  await window.page.goto(process.env.WINDOW);
  await window.screen("launch");
  assert(!window.page.url().includes("secret"));
  await window.enter("test");
  await window.settled();
  const spec = { Суть: "Кончилась бумага", Причина: MARKUP, Совет: "Сходите на склад" };
  apply({ apiVersion: "xn--80ajopdiccfkc.xn--90a0bg/v1", kind: "Alert", metadata: { name: "bumaga" }, spec });
  await window.sees("Что делать: Сходите на склад");
  await window.sees(MARKUP);
  await window.screen("monitor-alert");
  await window.press("Девочки из бухгалтерии", window.page);
  await window.sees(/Света|Ира|Оля/, window.page.locator(".chat"));
  await window.page.locator("header summary", { hasText: "Сервис" }).click();
  await window.press("Реплики бухгалтерии", window.page);
  assert(await window.page.locator(".chat").isHidden());
}

async function lists(window) {
  const { page, tab } = window;
  const many = Array.from({ length: 300 }, (_, at) => configMap(`list-${String(at).padStart(3, "0")}`, {}, "sklad"));
  kubectl("create -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: many }));
  await window.go("Бухгалтерия", "Справочники");
  await window.field("Подразделение").selectOption("sklad");
  await until("the filter in the address", () => page.url().includes("ns=sklad"));
  await window.screen("list");
  assert.equal(await tab.locator("[data-row]").count(), 100);
  await until("the last row", async () => {
    await tab.locator(".scroller").evaluate((list) => list.scrollTo(0, list.scrollHeight));
    return window.row("list-299").isVisible();
  });

  await window.control("KeyF");
  await page.keyboard.insertText("LIST-01");
  await window.sees("Строк: 10");
  await window.press("Имя");
  await tab.locator("[aria-sort=ascending]").waitFor();
  await window.press("Имя ↓");
  await tab.locator("[data-row]:first-child", { hasText: "list-019" }).waitFor();
  await window.select("list-019");
  await page.keyboard.press("ArrowDown");
  apply(configMap("list-01z", {}, "sklad"));
  await window.sees("list-01z");
  assert.match(await tab.locator("[aria-selected=true]").innerText(), /list-018/);
  assert.equal((await window.saved(() => window.choose("Еще", "Вывести список в Excel"))).buffer.toString("latin1", 0, 2), "PK");

  await window.control("KeyD");
  await page.reload();
  await tab.locator("[data-row]:first-child", { hasText: "list-01z" }).waitFor();
  await window.control("KeyQ");
  await window.sees("list-299");
  await window.control("KeyB", true);
  await window.sees("Справочники", page.locator("[data-remembered=favourites]"));
  await page.keyboard.press("Escape");
}

async function columns(window) {
  const { page, tab } = window;
  const [name, amounts] = [tab.locator("th", { hasText: "Имя" }), tab.locator("td.number")];
  await window.select("list-299");
  const edge = await name.boundingBox();
  await page.mouse.move(edge.x + edge.width - 2, edge.y + 5);
  await page.mouse.down();
  await page.mouse.move(edge.x + edge.width + 200, edge.y + 5);
  await page.mouse.up();
  await window.row("list-298").locator("td").nth(1).click({ button: "right" });
  await window.screen("context-menu");
  await window.press("Настроить список…", page.locator(".context"));
  await page.locator("dialog").getByLabel("Дата создания").uncheck();
  await window.answer("ОК");
  await page.reload();
  await window.settled();
  assert(await tab.locator("th", { hasText: "Дата создания" }).isHidden());
  assert(Math.abs((await name.boundingBox()).width - edge.width - 202) < 3);

  await window.select("list-298");
  await page.keyboard.press("Alt+KeyF");
  await page.keyboard.insertText("list");
  await window.sees("Подразделение: list");
  await window.sees("Ничего не найдено");
  await window.control("KeyF");
  await window.sees("Поиск: list");
  await window.control("KeyQ");

  await window.go("Отчёты", "Консоль запросов");
  await tab.locator(".editor textarea").fill("ВЫБРАТЬ 1500.25 КАК А ОБЪЕДИНИТЬ ВСЕ ВЫБРАТЬ -0.5 ОБЪЕДИНИТЬ ВСЕ ВЫБРАТЬ 10");
  await page.keyboard.press("Control+Enter");
  await amounts.first().click();
  await amounts.last().click({ modifiers: ["Shift"] });
  await window.sees(/Сумма: 1\s509,75/);
  await amounts.nth(1).click({ modifiers: ["Control"] });
  await window.sees(/Сумма: 1\s510,25/);
  await page.emulateMedia({ media: "print" });
  assert((await page.locator("header").isHidden()) && (await amounts.first().isVisible()));
  await page.emulateMedia({ media: "screen" });
  await page.keyboard.press("Escape");
}

async function ownKind(window) {
  const { page, tab } = window;
  await window.go("Главное", "Все функции");
  await tab.getByRole("link", { name: "Памятка" }).click();
  await window.sees("Список пуст");
  await window.screen("list-empty");
  await page.keyboard.press("Insert");
  await window.field("Наименование").fill("Про обед");
  await window.press("Провести");
  await window.press("Поле «Текст» не заполнено");
  await window.screen("form-refused");
  await page.keyboard.insertText(MARKUP);
  assert.equal(await window.field("Текст").inputValue(), MARKUP);

  await window.go("Склад", "Тома");
  await window.press("Памятка (создание) *", page);
  await page.keyboard.press("Escape");
  await window.answer("Отмена");
  await window.control("KeyS");
  await window.sees("Это черновик");
  assert.equal(get("memo/pro-obed"), null);
  await page.reload();
  await window.sees("Это черновик");
  await page.keyboard.press("Control+Enter");
  await window.hears("Памятка «Про обед» проведена");
  assert.equal(get("memo/pro-obed").spec["Текст"], MARKUP);

  await window.go("Главное", "Все функции");
  await tab.getByRole("link", { name: "Памятка" }).click();
  await window.select("Про обед");
  await page.keyboard.press("Enter");
  await window.sees("Проведена");
  await window.press("Состояние");
  await window.sees("Знаков");
  await window.screen("form-status");
  await window.press("Движения документа");
  await window.row("Справочник").getByRole("link").click();
  assert.equal(await window.field("Данные: text").inputValue(), MARKUP);
  assert.equal(await page.locator("img").count(), 0);
  await page.keyboard.press("Escape");
}

async function colleague(window) {
  await window.press("Как .bsl");
  const source = await window.field("Исходник").inputValue();
  await window.field("Исходник").fill(source.replace(/Текст = .*/, "Текст = С 12 до 13;"));
  await window.press("Основное");
  await window.sees("Исходник", window.tab.locator(".messages"));
  await window.field("Исходник").fill(source.replace(/Текст = .*/, 'Текст = "С 12 до 13";'));
  await window.screen("form-source");
  await window.press("Основное");
  assert.equal(await window.field("Текст").inputValue(), "С 12 до 13");

  kubectl('patch memo pro-obed --type=merge -p {"spec":{"Текст":"чужое"}}');
  await window.sees("объект изменили");
  await window.press("Провести");
  await window.sees("изменены или удалены другим пользователем");
  assert.equal(get("memo/pro-obed").spec["Текст"], "чужое");
  assert.equal(await window.field("Текст").inputValue(), "С 12 до 13");
  await window.press("Перечитать");
  await window.answer("Да");
  await until("the colleague's text", async () => (await window.field("Текст").inputValue()) === "чужое");
}

async function calendar(window) {
  await window.go("Персонал", "Развёртывания");
  await window.press("Создать");
  await window.press("Как .bsl");
  await window.field("Исходник").fill(`Р = Новый Развёртывание("Касса");
    Р.Спецификация.Отбор.ПоМеткам.Вставить("app", "kassa");
    Р.Спецификация.Шаблон.Метаданные.Метки.Вставить("app", "kassa");
    К = Р.Спецификация.Шаблон.Спецификация.Контейнеры.Добавить();
    К.Имя = "kassa"; К.Образ = "kassa";
    Провести(Р);`);
  await window.press("Провести");
  await window.press("Написать служебную записку");
  await window.page.keyboard.insertText("Касса не ждёт");
  await window.press("Провести");
  await window.hears("Развёртывание «Касса» проведено");

  await window.tab.getByLabel("Добавить реквизит: Контейнеры, строка 1").selectOption({ label: "Порты" });
  await window.press("Добавить: Порты");
  await window.field("Порт контейнера").fill("восемь");
  await window.press("Провести");
  await window.press("«восемь» — не число.");
  await window.field("Порт контейнера").fill("8 080");
  await window.screen("form-rows");
  await window.press("Провести и закрыть");
  const [container] = get("deployment/kassa").spec.template.spec.containers;
  assert.deepEqual([container.image, container.ports[0].containerPort], ["kassa", 8080]);
}

async function copies(window) {
  const metadata = { name: "lavka", labels: { kept: "yes" }, annotations: { "example.org/kept": "yes" } };
  apply({ apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ port: 80 }] } });
  await window.go("Продажи", "Услуги");
  await window.select("lavka");
  await window.page.keyboard.press("Shift+ArrowUp");
  await window.page.keyboard.press("F9");
  await window.sees("выбрано несколько");
  await window.press("Закрыть вкладку", window.page.locator(".tabs > :has([aria-current])"));
  await window.select("lavka");
  await window.page.keyboard.press("F9");
  await window.press("Как .bsl");
  assert.match(await window.field("Исходник").inputValue(), /Новый Услуга\("", "default"\)/);
  await window.press("Основное");
  await window.field("Наименование").fill("Вторая лавка");
  await window.press("Провести и закрыть");
  const { labels, annotations } = get("service/vtoraya-lavka").metadata;
  assert.deepEqual([labels.kept, annotations["example.org/kept"]], ["yes", "yes"]);
}

async function secrets(window) {
  apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "sejf" }, stringData: { kept: "тайна", changed: "тайна" } });
  const answers = [];
  const note = (response) => response.url().includes("/api/") || answers.push(response.text().catch(String));
  window.page.on("response", note);
  await window.go("Бухгалтерия", "Секреты");
  await window.row("sejf").getByRole("link").click();
  await window.field("changed").fill("другая");
  await window.press("Провести");
  await window.hears("Секрет «sejf» проведён");
  window.page.off("response", note);
  const [old, fresh] = ["тайна", "другая"].map((text) => Buffer.from(text).toString("base64"));
  assert.deepEqual(get("secret/sejf").data, { kept: old, changed: fresh });
  const seen = (await Promise.all(answers)).join();
  assert(seen.includes("***") && ![old, fresh, "тайна"].some((text) => seen.includes(text)));
}

async function destruction(window) {
  await window.go("Персонал", "Развёртывания");
  await window.select("Касса");
  await window.page.keyboard.press("Delete");
  await window.sees("Развёртывание «Касса»");
  await window.press("Пометить");
  await window.hears("Пометка удаления установлена");

  await window.go("Главное", "Подразделения");
  await window.select("sklad");
  await window.press("Удалить");
  await window.sees(/Безвозвратно пропадёт: Справочник \(301\)/);
  await window.screen("question");
  await window.page.keyboard.press("Control+Enter");
  await window.press("Отмена");
  await window.go("Главное", "Длительные операции");
  await window.sees("отменена");
  assert.equal(get("namespace/sklad").status.phase, "Active");
}

async function queries(window) {
  const { tab } = window;
  await window.go("Отчёты", "Консоль запросов");
  const text = window.field("Текст запроса");
  await text.fill("ВЫБРАТЬ Имя, // ошибка ниже\n  Кличка ИЗ Кластер.Справочники");
  await window.press("Выполнить");
  await window.sees("Поле не найдено");
  assert.equal(await text.evaluate((area) => area.value.slice(area.selectionStart, area.selectionEnd)), "Кличка");
  await window.screen("query-error");

  await text.fill("ВЫБРАТЬ Имя ИЗ ");
  await tab.locator(".tree summary", { hasText: /^Справочники$/ }).click();
  await window.press("Кластер.Справочники");
  await window.page.keyboard.insertText(" ГДЕ Имя ПОДОБНО &Образец");
  await window.field("&Образец").fill("list-29%");
  await window.page.keyboard.press("Control+Enter");
  await window.sees("Строк: 10");
  assert.deepEqual(await tab.locator(".keyword").allTextContents(), ["ВЫБРАТЬ", "ИЗ", "ГДЕ", "ПОДОБНО"]);
  await window.field("Имя запроса").fill("По образцу");
  await window.control("KeyS");
  await window.screen("query");
  await text.fill("");
  await window.choose("Сохранённые", "По образцу");
  assert.match(await text.inputValue(), /&Образец/);
}

async function packages(window) {
  const version = () => get("configmap/version -n till")?.data.value;
  await window.go("Покупки", "Поставщики");
  await window.press("Добавить");
  await window.field("Наименование").fill("Оптовик");
  await window.field("Адрес прайс-листа").fill(process.env.PRICE_LIST);
  await window.field("Открытый ключ").setInputFiles("key.pub");
  await window.press("Добавить");
  await window.hears("Поставщик добавлен");
  await window.go("Покупки", "Прайс-лист");
  for (const [wanted, estimate] of [["1.0.0", "Закупить till 1.0.0"], ["1.1.0", "Заменить till 1.0.0 на 1.1.0"]]) {
    await window.press("Закупить", window.row("till"));
    await window.field("Версия").selectOption(wanted);
    await window.press("Составить смету");
    await window.sees(estimate);
    await window.press("Закупить");
    await window.hears("Пакет till проведён");
    await window.sees(wanted, window.row("till").locator("td").nth(2));
    assert.equal(version(), wanted);
  }
  await window.go("Покупки", "Закупленные пакеты");
  await window.press("Сторно");
  await window.press("Сторнировать");
  await window.hears("вернулся к версии 1.0.0");
  assert.equal(version(), "1.0.0");
  await window.press("Списать");
  await window.sees("Будут списаны: till");
  await window.press("Списать");
  await window.hears("Списано: till");
  await window.sees("Ничего не закуплено");
}

async function manifestAndSearch(window) {
  await window.page.locator("header summary", { hasText: "Сервис" }).click();
  await window.press("Провести манифест", window.page);
  await window.field("Текст на языке 1С").fill('Провести(Новый Справочник("Ёлка"), Новый Справочник("Палка", "Нигде"));');
  await window.press("Провести");
  await window.sees("Справочник «Ёлка» проведён");
  await window.sees("Не проведено документов: 1 из 2");
  await window.control("KeyF", true);
  await window.page.keyboard.insertText("елк");
  await window.page.keyboard.press("Enter");
  await window.row("Ёлка").waitFor();
}

async function channels(window) {
  let letters = 0;
  const hook = http.createServer((_, response) => response.end(String(++letters)));
  await once(hook.listen(0, "127.0.0.1"), "listening");
  await window.go("Администрирование", "Оповещения");
  await window.choose("Добавить", "Вебхук");
  await window.field("Адрес").fill(`http://127.0.0.1:${hook.address().port}/`);
  await window.press("Подключить");
  await window.hears("Канал работает");
  assert(letters > 0);
  hook.close().closeAllConnections();
}

/** Each link of each menu opens, on a wide screen and on a phone. This cluster is no appliance, so some say that. */
async function menus(window) {
  const { page } = window;
  const links = await page.locator(".section a").evaluateAll((all) => all.map((it) => [it.closest("details").firstChild.textContent, it.textContent, it.pathname]));
  await page.setViewportSize({ width: 1920, height: 1080 });
  for (const [section, link, path] of links) {
    await window.go(section, link);
    assert.doesNotMatch(await window.tab.innerText(), /Такой страницы нет|Ошибка в самом окне|Неизвестный вид/, link);
    if (path !== "/list") await window.screen(`cluster-${path.slice(1)}`);
    await window.press("Закрыть вкладку", page.locator(".tabs > :has([aria-current])"));
  }
  await page.setViewportSize({ width: 360, height: 740 });
  await window.go("Бухгалтерия", "Справочники");
  await window.screen("phone-list");
  await window.row("Про обед").getByRole("link").click();
  await window.screen("phone-form");
  await page.setViewportSize({ width: 1280, height: 800 });
}

/** The API server refuses, in Russian. */
async function roles(window) {
  await window.enter("revizor");
  await window.sees("Ревизор", window.page.locator("header"));
  await window.go("Бухгалтерия", "Секреты");
  await window.sees("Нарушение прав доступа");
  await window.screen("forbidden");

  await window.enter("glavbuh");
  await window.go("Главное", "Подразделения");
  await window.row("sklad").getByRole("link").click();
  await window.field("Дата запрета").fill("01.06.2025");
  await window.press("Провести");
  await window.hears("Подразделение «sklad» проведено");
  assert(Object.values(get("namespace/sklad").metadata.annotations).includes("01.06.2025"));
  await window.press("Добавить: Метки: ");
  await window.tab.getByLabel("Ключ: Метки").first().fill("a");
  await window.press("Провести");
  await window.sees("Главбух меняет в подразделении только дату запрета");
  await window.page.keyboard.press("Escape");
  await window.answer("Нет");

  kubectl("create service clusterip vesy --tcp=80 -n sklad");
  await window.enter("kladovshhik");
  await window.go("Продажи", "Услуги");
  await window.sees("vesy");
  assert.equal(await window.tab.locator("[data-row]").count(), 1);
}

/** Another port of the same machine, as a launched node's sites have. */
async function hostileSite(window) {
  const { origin } = new URL(process.env.WINDOW);
  let cookie = "";
  const site = http.createServer((request, response) => {
    cookie ||= request.headers.cookie;
    response.end("<title>site</title>");
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await window.page.context().newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  const mark = `${origin}/do/mark?at=test&kind=Секрет&ns=default&name=sejf`;
  const [attempt] = await Promise.all([
    page.waitForEvent("requestfailed"),
    page.evaluate((address) => fetch(address, { method: "POST", mode: "no-cors", credentials: "include" }).catch(String), mark),
  ]);
  assert(attempt.url().includes("/do/mark"));
  assert.equal(await page.evaluate("localStorage.length"), 0);
  assert.equal((await page.goto(mark)).status(), 404);

  const frame = await fetch(origin, { headers: { cookie } });
  const token = await window.page.evaluate("localStorage.token");
  assert(frame.ok && !`${cookie}${await frame.text()}`.includes(token));
  for (const address of [mark, `${origin}/list?at=test&kind=Секрет`]) {
    assert.equal((await fetch(address, { method: "POST", headers: { cookie } })).status, 401);
  }
  await page.close();
  site.close().closeAllConnections();
}

async function lostConnection(window) {
  const [address, port] = [new URL(process.env.WINDOW), Number(new URL(process.env.WINDOW).port)];
  const link = await relay(0, port);
  address.port = link.port;
  await window.enter("test", address.href);
  await window.go("Продажи", "Услуги");
  link.setCut(true);
  await window.sees("Нет связи", window.page.locator(".offline"));
  await window.screen("offline");
  kubectl("create service clusterip posle-obryva --tcp=80");
  link.setCut(false);
  await window.sees("posle-obryva");
  await window.page.locator(".offline").waitFor({ state: "hidden" });
}

await tell([
  enters, lists, columns, ownKind, colleague, calendar, copies, secrets, destruction, queries,
  packages, manifestAndSearch, channels, menus, roles, hostileSite, lostConnection,
]);
