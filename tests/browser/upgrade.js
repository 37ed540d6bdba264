// A node in a VM is upgraded from the window that it serves.

import { tell } from "./window.js";

async function upgrades(window) {
  await window.page.goto(`${process.env.WINDOW}/node`);
  await window.press("Первый вход или забыли пароль", window.entrance);
  await window.enterByKey();
  await window.sees("Первая база");
  await window.go("Администрирование", "Состояние узла");
  await window.sees("1.0.0");
  await window.choose("Обновление", "Обновить систему");
  await window.field("Файл обновления").setInputFiles("next.upgrade");
  await window.sees("когда снова спросит пароль");
  await window.screen("node-upgrade");
  await window.press("Обновить", window.tab.locator(".job"));
  await window.sees("Нет связи с узлом", window.page.locator(".offline"));
  await window.logIn();
  await window.go("Администрирование", "Состояние узла");
  await window.sees(/1\.1\.0/);
  await window.sees("всё работает");
  await window.screen("node-upgraded");
}

await tell([upgrades]);
