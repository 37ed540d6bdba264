#!/bin/sh
# Runs the site's agents every minute, on the leader, from the time that the site is installed.
set -eu
# shellcheck source-path=SCRIPTDIR source=common.sh
. /etc/bitrix/common.sh

until is_leader; do run sleep 86400; done
until [ -e "$site/bitrix/.settings.php" ]; do run sleep 2; done
cd "$site"
hide_password_in_log
while :; do
    run timeout 10 php /etc/bitrix/password.php || true
    code=0
    # One agent that hangs must not stop the others for good.
    { run php /etc/bitrix/crontab.php &&
        run timeout 1800 php bitrix/modules/main/tools/cron_events.php; } || code=$?
    echo "$code" > /tmp/agenty.new
    mv /tmp/agenty.new /tmp/agenty
    run sleep 60
done
