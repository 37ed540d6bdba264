<?php

// If the site's own database refuses the password in bitrix/.settings.php and takes the Secret's,
// writes that one there. Exits with 3 if the login stays refused.

declare(strict_types=1);

const ACCESS_DENIED = 1045;

$file = realpath('/opt/www/bitrix/.settings.php');
$login = (require $file)['connections']['value']['default'] ?? [];
$server = preg_replace('/-veb-0$/', '-mysql', (string) getenv('POD_NAME'));
$isRefused = function (string $password) use ($login): bool {
    try {
        new mysqli($login['host'], $login['login'], $password);
        return false;
    } catch (mysqli_sql_exception $error) {
        return $error->getCode() === ACCESS_DENIED || exit(1);
    }
};
if (preg_split('/[.:]/', $login['host'] ?? '')[0] !== $server || !$isRefused($login['password'])) {
    exit(0);
}

$current = (string) getenv('MYSQL_PASSWORD');
$old = preg_quote(addcslashes($login['password'], "'\\"), '/');
$pattern = "/(['\"]password['\"]\\s*=>\\s*)(['\"])$old\\2/";
$code = preg_replace($pattern, '${1}' . var_export($current, true), file_get_contents($file), -1, $count);
// A second match may be another server's password.
if ($count !== 1 || $isRefused($current)) {
    exit(3);
}
$draft = "$file." . getmypid() . '.php';
$stream = fopen($draft, 'wb');
$isWritten = $stream !== false && chmod($draft, fileperms($file) & 0777)
    && fwrite($stream, $code) === strlen($code) && fsync($stream);
exit($isWritten && rename($draft, $file) ? 0 : 3);
