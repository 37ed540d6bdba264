#!/bin/sh
# What the scripts of a web pod share.

site=/opt/www

# The first process of a container ignores a signal that it has not asked for.
trap 'exit 0' TERM

# Runs a command so that the signal is not put off until it ends.
run() {
    "$@" &
    wait $!
}

is_leader() {
    [ "${POD_NAME##*-}" = 0 ]
}

# Copies the leader's files, less what each pod makes for itself.
pull() {
    run rsync --recursive --links --perms --times --omit-dir-times --modify-window=-1 \
        --delete-delay --delay-updates --contimeout=20 --timeout=300 \
        --exclude=/lost+found --exclude=/.zerkalo \
        --exclude=/bitrix/cache --exclude=/bitrix/managed_cache --exclude=/bitrix/stack_cache \
        --exclude=/bitrix/tmp --exclude=/bitrix/backup \
        --exclude=/upload/resize_cache --exclude=/upload/tmp \
        "rsync://zerkalo@$SITE_NAME-vedushchij/www/" "$site/" ||
        [ $? = 24 ] # Files vanished on the way, as they do on a live site.
}
