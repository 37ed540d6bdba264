<?php

// Removes from a mirror what may be out of date. An edit clears the leader's caches, not a mirror's.

declare(strict_types=1);

const CACHE_SECONDS = 60;

$site = $argv[1];
$filesOf = function (string $folder): Generator {
    if (is_dir($folder)) {
        $entries = new RecursiveDirectoryIterator($folder, FilesystemIterator::SKIP_DOTS);
        $order = RecursiveIteratorIterator::CHILD_FIRST;
        $flags = RecursiveIteratorIterator::CATCH_GET_CHILD;
        foreach (new RecursiveIteratorIterator($entries, $order, $flags) as $file) {
            yield $file->getPathname();
        }
    }
};

foreach (['cache', 'managed_cache', 'stack_cache'] as $cache) {
    foreach ($filesOf("$site/bitrix/$cache") as $path) {
        // Pages that have been served name the joined styles and scripts.
        $isAsset = preg_match('~^/bitrix/cache/(css|js)(/|$)~', substr($path, strlen($site)));
        if (!$isAsset && @filemtime($path) < time() - CACHE_SECONDS) {
            is_dir($path) ? @rmdir($path) : @unlink($path);
        }
    }
}

// The thumbnails of upload/FOLDER/NAME are upload/resize_cache/FOLDER/WIDTH_HEIGHT_MODE/NAME.
$thumbnails = "$site/upload/resize_cache";
foreach ($filesOf($thumbnails) as $path) {
    if (!preg_match('~^(.*)/\d+_\d+_\w+/([^/.]+)([^/]*)$~', substr($path, strlen($thumbnails)), $parts)) {
        continue;
    }
    $stem = "$site/upload$parts[1]/$parts[2]";
    // A thumbnail may be in another format than its picture.
    $pictures = is_file($stem . $parts[3]) ? [$stem . $parts[3]] : glob(addcslashes($stem, '\\*?[') . '.*');
    if (!$pictures || ($changed = filemtime($pictures[0])) > @filemtime($path) && $changed <= time()) {
        @unlink($path);
    }
}
