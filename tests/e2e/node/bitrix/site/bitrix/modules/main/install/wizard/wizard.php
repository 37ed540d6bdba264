<?php

// As in Bitrix, the last step replaces the root page.

declare(strict_types=1);

require __DIR__ . '/../../include.php';

if ($_SERVER['REQUEST_METHOD'] === 'POST') {
    install($_POST['host'], $_POST['user'], $_POST['password'], $_POST['database']);
    rename("{$_SERVER['DOCUMENT_ROOT']}/shop.php", "{$_SERVER['DOCUMENT_ROOT']}/index.php");
    touch("{$_SERVER['DOCUMENT_ROOT']}/index.php");
    header("Location: http://{$_SERVER['HTTP_HOST']}/", true, 303);
} else {
    echo '<!doctype html><title>Мастер установки</title><h1>Мастер установки</h1><form method="post">';
    foreach (['host', 'user', 'password', 'database'] as $field) {
        echo "<p><label>$field <input name=\"$field\"></label>";
    }
    echo '<p><button>Установить</button></form>';
}
