// A control plane invites a machine in its window, and the machine joins from its own, at NEWCOMER.

import { kubectl, tell, until } from "./window.js";

let ticket;

async function enter(window, address) {
  await window.page.goto(`${address}/nodes`);
  await window.press("Первый вход или забыли пароль", window.entrance);
  await window.enterByKey();
  await window.sees("Первая база");
  await window.go("Администрирование", "Узлы кластера");
}

async function invites(window) {
  await enter(window, process.env.WINDOW);
  await window.press("Пригласить рабочий узел");
  await window.field("Имя нового узла").fill("sklad");
  await window.screen("nodes-invite");
  await window.press("Выписать билет");
  ticket = await window.tab.getByText(/^bilet1\./).innerText();
  await window.screen("nodes-ticket");
}

async function joins(window) {
  await enter(window, process.env.NEWCOMER);
  await window.screen("nodes-alone");
  for (const agrees of [false, true]) {
    await window.go("Администрирование", "Узлы кластера");
    await window.press("Стать рабочим узлом");
    await window.field("Билет").fill(ticket);
    await window.field("Стереть тома").setChecked(agrees);
    await window.screen("nodes-join");
    await window.press("Присоединить");
    if (!agrees) await window.sees("есть тома с данными");
  }
  await until("the new worker", () => /sklad +Ready/.test(kubectl("get nodes")));
}

async function excludes(window) {
  await window.page.goto(`${process.env.WINDOW}/nodes`);
  await window.sees("работает", window.row("sklad"));
  await window.screen("nodes");
  await window.press("Исключить", window.row("sklad"));
  await window.sees("занять его имя снова будет нельзя");
  await window.screen("nodes-exclude");
  await window.press("Исключить");
  await window.hears("исключён");
}

async function showsItsFleet(window) {
  await window.go("Покупки", "Филиалы");
  await window.sees("tver");
  await window.screen("branches");
  await window.go("Покупки", "Наборы для филиалов");
  await window.screen("sets");
  await window.row("again").getByRole("link").click();
  await window.sees("0.1.0", window.row("tver"));
  await window.screen("set");
}

async function setsTheImagePolicy(window) {
  await window.go("Администрирование", "Часовой пояс и прокси");
  await window.press("Политика образов");
  await window.field("Политика образов").selectOption({ label: "запрещать" });
  await window.screen("image-policy");
  await window.press("Записать");
  await until("the webhook", () => kubectl("get mutatingwebhookconfigurations").includes("kubepkg-images"));
}

await tell([invites, joins, excludes, showsItsFleet, setsTheImagePolicy]);
