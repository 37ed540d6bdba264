<?php

// Exits with 3 if the site's own database refuses the login in bitrix/.settings.php.

declare(strict_types=1);

const ACCESS_DENIED = 1045;

$login = (require '/opt/www/bitrix/.settings.php')['connections']['value']['default'] ?? [];
$server = preg_replace('/-veb-0$/', '-mysql', (string) getenv('POD_NAME'));
if (preg_split('/[.:]/', $login['host'] ?? '')[0] === $server) {
    try {
        new mysqli($login['host'], $login['login'], $login['password']);
    } catch (mysqli_sql_exception $error) {
        exit($error->getCode() === ACCESS_DENIED ? 3 : 1);
    }
}
