# Every key of the policy file. Only "tables" is required.
# Above "tables", the values that are not commented out are the built-in ones.
# Try a change with "lancekeeper check" and "lancekeeper plan"; SIGHUP reloads it.

version: 1
# state_dir: /var/lib/lancekeeper   # default: systemd's StateDirectory, else the XDG state directory
# listen: 127.0.0.1:9475            # the HTTP API and status page; "off" for none
# token_file: /etc/lancekeeper/token  # needed for any address but loopback
# timezone: Europe/Berlin           # for windows and schedules; default: the host's
min_free: 1GiB                      # no rewrite takes a volume below this
workers: 1                          # tables worked on at once; small jobs get one more beside a long one
# budget: {write_rate: 50MiB}       # a second, averaged over all jobs; default: no limit
# cluster: {name: prod, lease: 30s} # replicas of one name share work and state through triggers.nats

engine:
  memory_limit: 4GiB                # a worker is killed past this size; built in, at most 3/4 of a cgroup's limit
  timeout: 1h                       # or when one job takes this long
  idle: 70s                         # it exits after this long without a job
  follow: false                     # true: install and test a Lance release newer than any we know
  # threads: 2                      # default: one for each core
  # python: /opt/app/venv/bin/python  # use this interpreter's pylance as the default engine
  # ray: {address: "ray://head:10001"}  # run compactions and index builds there

triggers:
  filesystem: true                  # watch local tables for commits
  rescan: "@every 10m"              # finds new tables and whatever events missed
  # nats:
  #   url: nats://127.0.0.1:4222
  #   embedded: false               # true: serve that address ourselves
  #   subject_prefix: lance
  #   credentials: /etc/lancekeeper/nats.creds
  #   token: ${NATS_TOKEN}          # ${NAME} reads the environment, in any value
  #   user: lancekeeper
  #   password: ${NATS_PASSWORD}
  #   tls: {ca: ca.pem, cert: cert.pem, key: key.pem}

# Each of these keys can also stand in an entry of "tables".
defaults:
  cooldown: 60s                     # least time between two runs of one action on one table
  observe_only: false               # true: decide and report, but never change the table
  heavy:
    over: 256MiB                    # larger jobs of any action wait for the window
    window: any                     # or times of day, such as "22:00-05:00"

  optimize_indices:
    # Unless this is set, a large index that an old Lance must merge whole waits for more rows.
    # min_unindexed_rows: 1000      # update indices once one lacks this many rows,
    max_delay: 10m                  # or once any row has waited this long
    max_segments: 8                 # fewer make queries faster and upkeep dearer; light indices keep fewer
    retrain: false                  # true: train vector indices anew at every update
    # index_names: [id_idx]         # update only these
    # num_indices_to_merge: 1       # always merge this many segments, in place of max_segments
    # Every action takes these four:
    enabled: true
    # cooldown: 5m
    window: any                     # it may only start inside this
    schedule: "off"                 # a cron expression: run then, whatever the thresholds

  create_index:
    retrain_factor: 4               # retrain a declared vector index once the table has grown this many times; or off

  compact:
    # Unless this is set, indexed fragments over 1 MiB wait until there are four times as many.
    # min_small_fragments: 8        # merge small neighbouring fragments once there are this many
    # deleted_ratio: 0.1            # rewrite a fragment once more than this share is deleted
    target_size: 512MiB             # a fragment of half this size is left alone
    defer_index_remap: auto         # or true or false; auto needs oldest_client

  remap:
    max_reuse_versions: 8           # remap once this many compactions are deferred,
    max_delay: 24h                  # or once one has waited this long

  snapshots:                        # restore points, kept as tags whatever prune.keep is
    hourly: 0                       # the last of each hour, for so many hours with a change
    daily: 0
    weekly: 0
    monthly: 0

  prune:
    # Setting keep also releases the versions from before lancekeeper first saw a table.
    # keep: 7d                      # counted from when a version was replaced
    keep_versions: 2                # keep at least this many, however old
    delete_rate_limit: 0            # most deletes a second; 0 for no limit
    allow_short_retention: false    # needed for a keep under 10 minutes
    cooldown: 10m

  sweep:
    empty_after: 1h                 # empty index directories, and ones once seen committed
    expired_after: 7d               # others, which a running build may yet commit
    delete_rate_limit: 0            # most deletes a second in a bucket; 0 for no limit
    allow_short_retention: false    # needed under 10 minutes and under a day
    cooldown: 10m

tables:
  - path: /srv/lance                # a table, a directory of tables, a glob, or a prefix in s3://, az:// or gs://
    exclude: ["scratch/**"]
    oldest_client: "13"             # oldest Lance release that reads them; from 13 on, remap can be deferred
    stale_handles: true             # false: compact new tables too, as every handle refreshes
    # engine: {python: /opt/app/venv/bin/python}  # these tables use the application's own pylance

  - path: /srv/lance/docs.lance     # later entries override earlier ones, key by key
    cooldown: 10s
    heavy: {window: "22:00-05:00"}
    indices:                        # built if missing; an undeclared index is never dropped
      - {column: id, type: btree}
      - {column: embedding, type: ivf_pq, params: {metric: cosine}}
      - column: body
        type: fts
        name: body_search           # default: body_idx, or the full-text index that the column has
        replace: true               # rebuild it if it differs, even if another program built it
        train: true                 # false commits it empty, for optimize_indices to fill
        num_segments: 4             # parts built in parallel; default: the cores available
        params: {base_tokenizer: simple, language: English, stem: true}

  # - path: s3://bucket/lance
  #   storage_options: {region: eu-west-1}
