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

# PHP quotes Redis's address, password and all, when a session fails.
hide_password_in_log() {
    rm -f /tmp/log
    mkfifo /tmp/log
    awk '{ gsub(/auth=[^ )]*/, "auth=***"); print; fflush() }' < /tmp/log >&2 &
    exec 2> /tmp/log
}

follow_htaccess() {
    run php /etc/bitrix/htaccess.php "$site" /etc/bitrix/denied
}

# nginx asks for the database's password while this file is there. Only the wizard's last step
# replaces the root page.
guard_wizard() {
    case $(cat "$site/index.php" 2> /dev/null) in
        *main/install/wizard/wizard.php*)
            [ -e /etc/bitrix/wizard ] || echo "bitrix:{PLAIN}$MYSQL_PASSWORD" > /etc/bitrix/wizard
            ;;
        *) rm -f /etc/bitrix/wizard ;;
    esac
}

# Copies the leader's files, less what each pod makes for itself. Gives rsync's code, or
# $another_site for a leader that has begun anew: following it would erase the last good copies.
another_site=99
pull() {
    leader=rsync://zerkalo@$SITE_NAME-vedushchij/www
    run rsync --ignore-times --contimeout=20 --timeout=60 "$leader/.sajt" /tmp/sajt || return
    if [ -e "$site/.sajt" ] && [ "$(cat "$site/.sajt")" != "$(cat /tmp/sajt)" ]; then
        return "$another_site"
    fi
    code=0
    run rsync --recursive --links --perms --times --omit-dir-times --modify-window=-1 \
        --delete-delay --delay-updates --contimeout=20 --timeout=300 \
        --exclude=/lost+found --exclude=/.zerkalo \
        --exclude=/bitrix/cache --exclude=/bitrix/managed_cache --exclude=/bitrix/stack_cache \
        --exclude=/bitrix/tmp --exclude=/bitrix/backup \
        --exclude=/upload/resize_cache --exclude=/upload/tmp \
        "$leader/" "$site/" || code=$?
    # 24: files vanished on the way, as they do on a live site.
    [ "$code" = 24 ] || return "$code"
}
