#!/bin/sh
# The leader offers its files, and a mirror takes them every 20 seconds.
set -eu
# shellcheck source-path=SCRIPTDIR source=common.sh
. /etc/bitrix/common.sh

if is_leader; then
    umask 077
    echo "zerkalo:$RSYNC_PASSWORD" > /tmp/rsync.secrets
    exec rsync --daemon --no-detach --config=/etc/bitrix/rsyncd.conf
fi
while run sleep 20; do
    pull || echo "Зеркало отстаёт: ведущий узел не отдал файлы" >&2
done
