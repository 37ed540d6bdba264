<?php

// Saves what is at $ARCHIVE_URL in the given file. The address may hold a token, so it is not shown.

declare(strict_types=1);

$request = curl_init((string) getenv('ARCHIVE_URL'));
curl_setopt_array($request, [
    CURLOPT_FILE => fopen($argv[1], 'wb'),
    CURLOPT_PROTOCOLS => CURLPROTO_HTTP | CURLPROTO_HTTPS,
    CURLOPT_FOLLOWLOCATION => true,
    CURLOPT_MAXREDIRS => 10,
    CURLOPT_FAILONERROR => true,
    CURLOPT_CONNECTTIMEOUT => 30,
    CURLOPT_LOW_SPEED_LIMIT => 100,
    CURLOPT_LOW_SPEED_TIME => 120,
    CURLOPT_USERAGENT => 'assnetes',
]);
if (curl_exec($request) === false) {
    fwrite(STDERR, curl_error($request));
    exit(1);
}
