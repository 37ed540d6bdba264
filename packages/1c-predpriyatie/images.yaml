images:
  obrabotchik:
    layers:
      - {self: true}
      - &authorities {debian: [ca-certificates], include: [usr/share/ca-certificates]}
      - {dir: obrabotki, to: /obrabotki}
    env: {SSL_CERT_DIR: /usr/share/ca-certificates/mozilla}

  # The stand-in for the 1C platform. A pod names the program that it wants as its command.
  zaglushka:
    layers:
      - {self: true}
      - *authorities
      - &busybox {debian: [busybox-static], include: [usr/bin/busybox]}
      - &tools
        links:
          /usr/bin/awk: busybox
          /usr/bin/base64: busybox
          /usr/bin/basename: busybox
          /usr/bin/cat: busybox
          /usr/bin/chmod: busybox
          /usr/bin/cp: busybox
          /usr/bin/cut: busybox
          /usr/bin/date: busybox
          /usr/bin/dd: busybox
          /usr/bin/df: busybox
          /usr/bin/dirname: busybox
          /usr/bin/du: busybox
          /usr/bin/env: busybox
          /usr/bin/find: busybox
          /usr/bin/grep: busybox
          /usr/bin/gzip: busybox
          /usr/bin/head: busybox
          /usr/bin/hostname: busybox
          /usr/bin/id: busybox
          /usr/bin/ln: busybox
          /usr/bin/ls: busybox
          /usr/bin/mkdir: busybox
          /usr/bin/mktemp: busybox
          /usr/bin/mv: busybox
          /usr/bin/nc: busybox
          /usr/bin/printf: busybox
          /usr/bin/rm: busybox
          /usr/bin/sed: busybox
          /usr/bin/sh: busybox
          /usr/bin/sha256sum: busybox
          /usr/bin/sleep: busybox
          /usr/bin/sort: busybox
          /usr/bin/stat: busybox
          /usr/bin/sync: busybox
          /usr/bin/tail: busybox
          /usr/bin/tar: busybox
          /usr/bin/tee: busybox
          /usr/bin/test: busybox
          /usr/bin/timeout: busybox
          /usr/bin/touch: busybox
          /usr/bin/tr: busybox
          /usr/bin/wc: busybox
          /usr/bin/wget: busybox
          /usr/bin/xargs: busybox
      - {dir: zaglushka, executable: ['**/*.sh']}
      - links:
          /opt/1cv8/current/ibcmd: zaglushka.sh
          /opt/1cv8/current/rac: zaglushka.sh
          /opt/1cv8/current/ragent: zaglushka.sh
          /opt/1cv8/current/ras: zaglushka.sh
          /opt/1cv8/current/webinst: zaglushka.sh
          /usr/bin/download: /opt/1cv8/current/zaglushka.sh
          /usr/sbin/apache2: /opt/1cv8/current/zaglushka.sh
    entrypoint: [internal, 1c]
    env: {HOME: /home/usr1cv8, SSL_CERT_DIR: /usr/share/ca-certificates/mozilla}
    user: "999:999"

  # For clusters without CloudNativePG. It has no JIT, which would triple its size.
  postgresql:
    layers:
      - debian: [postgresql-17, libc-bin, util-linux]
        include:
          - usr/bin/{flock,locale}
          - usr/lib/locale
          - usr/lib/postgresql/17/bin/{initdb,pg_controldata,pg_dump,pg_isready,pg_restore,postgres,psql}
          - usr/lib/postgresql/17/lib/*.so
          - usr/lib/x86_64-linux-gnu/*.so.*
          - usr/lib64
          - usr/share/doc/*/copyright
          - usr/share/postgresql
          - usr/share/zoneinfo
        exclude:
          - usr/lib/postgresql/17/lib/llvmjit.so
          - usr/lib/x86_64-linux-gnu/lib{LLVM,z3,perl,db-,gcrypt,mvec,sepol,semanage}*
          - usr/share/postgresql/17/man
      - *busybox
      - *tools
      - {dir: postgresql, executable: ['**/*.sh']}
    entrypoint: [/usr/local/bin/start.sh]
    env:
      LANG: C.UTF-8
      PATH: /usr/lib/postgresql/17/bin:/usr/bin
      PGDATA: /var/lib/postgresql/17
      PGHOST: /tmp
    user: "999:999"
