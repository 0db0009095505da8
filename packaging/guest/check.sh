#!/usr/bin/env bash
# Runs as root inside the guest. It follows docs/install.md.
set -Eeuo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager -o cat -n 60 -u "lancekeeper*"' ERR
export SYSTEMD_PAGER= SYSTEMD_COLORS=0

passed() { echo "ok (${SECONDS}s) $*"; }
# Emulation is slow, so every wait is long.
eventually() {
  local deadline=$((SECONDS + 1200))
  until "$@"; do
    ((SECONDS < deadline)) || return
    sleep 5
  done
}
says() { grep -q -- "$1" <<<"$("${@:2}" 2>&1)"; }
property() { systemctl show --value --property="$2" "$1"; }
logged() { says "$1" journalctl -o cat -u lancekeeper; }
table() { runuser -u app -- sh -c 'umask 077; exec "$@"' - /opt/engine/bin/python /run/check/table.py "$@"; }
indexed() { ! says '"unindexed_rows": *[1-9]' lancekeeper inspect --json "$1"; }
listing() { find "$1" -type f | sort; }
edit() {
  mkdir -p "/etc/systemd/system/$1.service.d"
  printf '%s\n' '[Service]' "${@:2}" >"/etc/systemd/system/$1.service.d/override.conf"
  systemctl daemon-reload
}

dpkg -i lancekeeper.deb
getent passwd lancekeeper
[ "$(property lancekeeper ActiveState)" = inactive ]
said=$(systemd-analyze verify lancekeeper.service lancekeeper@app.service 2>&1)
[ -z "$said" ]
passed "the package installs, starts nothing, and its units verify"

systemctl enable --now lancekeeper
logged '"msg":"ready"'
systemd-analyze security --threshold=25 lancekeeper | tail -n 1
passed "the service becomes ready on the packaged policy"

useradd --create-home app
install -d -o app -g app /srv/lance /data/granted /data/other
setfacl -R -m u:lancekeeper:rwX,d:u:lancekeeper:rwX,u:app:rwX,d:u:app:rwX /srv/lance /data/granted /data/other
ours=/srv/lance/'a$b c.lance' granted=/data/granted/t.lance other=/data/other/t.lance home=/home/app/t.lance
table create "$ours" $granted $other $home
before=$(listing $other)
install -m 600 /dev/stdin /etc/lancekeeper/policy.env <<<ENGINE=/opt/engine/bin/python
cat >/etc/lancekeeper/policy.yaml <<'POLICY'
engine: {python: "${ENGINE}"}
defaults: {cooldown: 1s}
tables: [/srv/lance]
POLICY
says 'optimize.indices' lancekeeperctl plan
edit lancekeeper ReadWritePaths=/data/granted
systemctl restart lancekeeper
eventually indexed "$ours"
eventually says 'optimize_indices  *ok' lancekeeperctl history "$ours"
says 'c\.lance' lancekeeperctl status
passed "it maintains a table inside its sandbox, and lancekeeperctl sees its state"

pid=$(property lancekeeper MainPID)
sed -i 's|/srv/lance|/srv/lance, /data/other, /data/granted|' /etc/lancekeeper/policy.yaml
systemctl reload lancekeeper
eventually indexed $granted
eventually logged '/data/other.*[Rr]ead-only'
[ "$(listing $other)" = "$before" ]
passed "a reload adds tables, and the sandbox stops writes outside ReadWritePaths"

echo 'no_such_key: 1' >>/etc/lancekeeper/policy.yaml
if systemctl reload lancekeeper 2>/dev/null; then false; fi
[ "$(property lancekeeper MainPID)" = "$pid" ]
sed -i '$d; s| /data/other,||' /etc/lancekeeper/policy.yaml
passed "a bad policy fails the reload and leaves the service running"

restarted() { [ "$(property lancekeeper NRestarts)/$(property lancekeeper ActiveState)" = 1/active ]; }
kill -KILL "$pid"
eventually restarted
table append "$ours"
eventually indexed "$ours"
passed "it restarts after a kill, and hears the owner's next commit"

cat >/etc/lancekeeper/users/app.yaml <<'POLICY'
listen: 127.0.0.1:9476
engine: {python: /opt/engine/bin/python}
tables: [/home/app]
POLICY
systemctl enable --now lancekeeper@app
eventually indexed $home
eventually says 'optimize_indices  *ok' lancekeeperctl --instance app history
says /home/app/t.lance lancekeeperctl --instance app status
[ -z "$(find /home/app /var/lib/lancekeeper-app /var/cache/lancekeeper-app ! -user app)" ]
systemd-analyze security --threshold=25 lancekeeper@app | tail -n 1
passed "the template unit maintains a table in its user's home"

table check "$ours" $granted $home
# A missed watchdog would have added a restart.
restarted
passed "the owner reads the right rows through the indices"

aborted() { [ "$(property lancekeeper NRestarts)/$(property lancekeeper ActiveState)" = 2/active ]; }
kill -ABRT "$(property lancekeeper MainPID)"
eventually aborted
passed "it restarts after the watchdog's signal"

pid=$(property lancekeeper MainPID) instance=$(property lancekeeper@app MainPID)
dpkg -i lancekeeper.deb
systemctl is-active --quiet lancekeeper
systemctl is-active --quiet lancekeeper@app
[ "$(property lancekeeper MainPID)" != "$pid" ]
[ "$(property lancekeeper@app MainPID)" != "$instance" ]
grep -q /data/granted /etc/lancekeeper/policy.yaml
passed "an upgrade restarts both services and keeps the policy"

printf '%s\n' PIP_NO_INDEX=1 PIP_FIND_LINKS=/opt/wheels PIP_COMPILE=0 >/etc/lancekeeper/policy.env
sed -i /^engine/d /etc/lancekeeper/policy.yaml
systemctl restart lancekeeper
table append $granted
eventually indexed $granted
says /var/cache/lancekeeper/ lancekeeperctl engine install
[ -z "$(find /var/lib/lancekeeper /var/cache/lancekeeper ! -user lancekeeper)" ]
passed "the service installs its own engine inside the sandbox"

dpkg --purge lancekeeper
if pgrep -x lancekeeper; then false; fi
[ ! -e /var/cache/lancekeeper ]
[ -n "$(listing /var/lib/lancekeeper)" ]
passed "a purge stops the services and keeps the state"

echo "all checks passed"
sleep 2 # lets the console drain
