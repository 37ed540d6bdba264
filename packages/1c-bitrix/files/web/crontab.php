<?php

// Tells the site that its agents run on a schedule, so that visitors' requests need not run them.

declare(strict_types=1);

$file = '/opt/www/bitrix/php_interface/dbconn.php';
$file = realpath($file) ?: $file;
[$code, $mode] = is_file($file) ? [file_get_contents($file), fileperms($file)] : ['', 0644];
if ($code === false) {
    exit(1);
}
$isInsidePhp = false;
foreach (PhpToken::tokenize($code) as $token) {
    if ($token->is(T_CONSTANT_ENCAPSED_STRING) && str_contains($token->text, 'BX_CRONTAB_SUPPORT')) {
        exit(0);
    }
    $isInsidePhp = !$token->is([T_CLOSE_TAG, T_INLINE_HTML]);
}
$code .= ($isInsidePhp ? '' : '<?php') . "\n";
$code .= "defined('BX_CRONTAB_SUPPORT') || define('BX_CRONTAB_SUPPORT', true);\n";

is_dir(dirname($file)) || mkdir(dirname($file), 0755, true);
$draft = "$file.new.php";
$stream = fopen($draft, 'wb');
$isWritten = $stream !== false && chmod($draft, $mode & 0777)
    && fwrite($stream, $code) === strlen($code) && fsync($stream);
exit($isWritten && rename($draft, $file) ? 0 : 1);
