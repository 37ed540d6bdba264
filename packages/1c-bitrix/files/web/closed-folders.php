<?php

// Finding the folders that an .htaccess closes, and building the tree of links to them.

declare(strict_types=1);

/** Whether the rules keep anybody out of the whole folder. Their exceptions are not followed. */
function closes(string $rules): bool
{
    $depth = 0;
    foreach (preg_split('/[\r\n]+/', str_replace("\u{feff}", '', $rules)) as $line) {
        if (preg_match('~^\s*<(/?)(?!/|IfModule|IfVersion)~i', $line, $section)) {
            $depth += $section[1] === '' ? 1 : -1;
        } elseif ($depth === 0 && preg_match('/^\s*(deny\s+from\s+all\b|require\s++(?!all\s+granted))/i', $line)) {
            return true;
        }
    }
    return false;
}

function addLink(string $target, string $link): void
{
    (is_dir(dirname($link)) || mkdir(dirname($link), 0755, true)) && symlink($target, $link) || exit(1);
}

/** @param list<string> $skipped */
function scan(string $folder, array $skipped, string $tree, string $draft): void
{
    if (is_file("$folder/.htaccess") && closes((string) file_get_contents("$folder/.htaccess"))) {
        addLink($folder, $draft . $folder);
        return;
    }
    $entries = @opendir($folder);
    while ($entries && ($name = readdir($entries)) !== false) {
        $path = "$folder/$name";
        if ($name === '.' || $name === '..' || in_array($path, $skipped, true) || !is_dir($path)) {
            continue;
        }
        is_link($path) ? addLink($tree . realpath($path), $draft . $path) : scan($path, $skipped, $tree, $draft);
    }
}

/** It follows no link. */
function remove(string $path): void
{
    if (is_link($path)) {
        unlink($path);
    } elseif (is_dir($path)) {
        array_map(fn ($name) => remove("$path/$name"), array_diff(scandir($path), ['.', '..']));
        rmdir($path);
    }
}
