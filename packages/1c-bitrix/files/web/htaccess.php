<?php

// Tells nginx, which cannot read .htaccess, the folders that such a file closes. Each gets a link at
// its own path under the second argument, so a file is closed if it can be reached from there too.

declare(strict_types=1);

require __DIR__ . '/closed-folders.php';

[, $site, $tree] = $argv;
// These are large, and closed.conf has them.
$skipped = array_map(fn ($name) => "$site/bitrix/$name", ['modules', 'cache', 'managed_cache', 'stack_cache']);
// Two trees take turns, so nginx never sees half of one.
$draft = @readlink($tree) === "$tree.a" ? "$tree.b" : "$tree.a";
remove($draft);
remove("$tree.new");
mkdir($draft);
scan($site, $skipped, $tree, $draft);
addLink($draft, "$tree.new");
exit(rename("$tree.new", $tree) ? 0 : 1);
