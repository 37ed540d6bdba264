# Writes to PostgreSQL without a break, and notes each acknowledged row on another volume.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: acknowledged}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: data, persistentVolumeClaim: {claimName: acknowledged}}]
  containers:
    - name: writer
      image: $IMAGE
      env:
        - {name: PGHOST, value: $SET-rw}
        - {name: PGUSER, value: postgres}
        - name: PGPASSWORD
          valueFrom: {secretKeyRef: {name: $SET-superuser, key: password}}
      volumeMounts: [{name: data, mountPath: /data}]
      command:
        - sh
        - -c
        - |
          trap exit TERM
          # Once restored, it only waits to be asked.
          [ -e /data/rows ] || {
            until pg_isready; do sleep 1; done
            psql -c "CREATE TABLE rows (n int PRIMARY KEY); CREATE TABLE marks (n int);
              CREATE TABLE accounts AS
                SELECT id, 0 AS sum, md5(id::text) AS filler FROM generate_series(0, 99999) id;
              ALTER TABLE accounts ADD PRIMARY KEY (id)"
            awk 'BEGIN { for (n = 1;; n++) {
              print "WITH paid AS (UPDATE accounts SET sum = sum + 1 WHERE id = " n * 7919 % 100000 ")"
              print "INSERT INTO rows VALUES (" n ") RETURNING n;"
              if (n % 1000 == 0) print "CHECKPOINT;"
            } }' | psql --quiet --tuples-only --no-align --set ON_ERROR_STOP=1 > /data/rows &
          }
          sleep 9999 & wait $!
