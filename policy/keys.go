package policy

import (
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"

	"github.com/robfig/cron/v3"
)

// key is one setting of the policy file. The tables below are the only list of
// them: the loader and the commands' flags are both made from it.
type key[T any] struct {
	path  string
	kind  string
	help  string
	parse func(*node) (func(*T), error)
}

func newKey[T, V any](path string, k kind[V], help string, set func(*T, V)) key[T] {
	return key[T]{path, k.name, help, func(n *node) (func(*T), error) {
		value, err := k.parse(n)
		return func(target *T) { set(target, value) }, err
	}}
}

func findKey[T any](keys []key[T], path string) (key[T], bool) {
	i := slices.IndexFunc(keys, func(k key[T]) bool { return k.path == path })
	if i < 0 {
		return key[T]{}, false
	}
	return keys[i], true
}

// ruleKeys may stand under defaults and in an entry of tables.
var ruleKeys = slices.Concat(actionKeys, timingKeys(), []key[Rules]{
	newKey("cooldown", duration, "least time between two runs of an action",
		func(r *Rules, v time.Duration) { r.UsualCooldown = v }),
	newKey("observe_only", boolean, "decide and report, but never change the table",
		func(r *Rules, v bool) { r.Observing = v }),
	newKey("oldest_client", release, "oldest Lance release that reads the table",
		func(r *Rules, v lance.Release) { r.OldestClient = v }),
	newKey("stale_handles", boolean, "whether the application may build an index through a handle that it has not refreshed",
		func(r *Rules, v bool) { r.StaleHandles = v }),
	newKey("engine.python", text, "the application's own interpreter, for these tables",
		func(r *Rules, v string) { r.Python = v }),
	newKey("storage_options", storageOptions, "how to reach an object store, in Lance's own keys",
		func(r *Rules, v map[string]string) { r.addStorageOptions(v) }),
	newKey("heavy.over", size, "jobs larger than this wait for heavy.window",
		func(r *Rules, v int64) { r.Heavy.Over = v }),
	newKey("heavy.window", timeWindow, "when large jobs may start",
		func(r *Rules, v *Window) { r.Heavy.Window = v }),
})

func timingKeys() []key[Rules] {
	var keys []key[Rules]
	for _, a := range Actions {
		keys = append(keys,
			newKey(string(a)+".enabled", boolean, "whether the action runs",
				func(r *Rules, v bool) { r.Timing[a].Disabled = !v }),
			newKey(string(a)+".cooldown", duration, "least time between two runs",
				func(r *Rules, v time.Duration) { r.Timing[a].Cooldown = &v }),
			newKey(string(a)+".window", timeWindow, "when the action may start",
				func(r *Rules, v *Window) { r.Timing[a].Window = v }),
			newKey(string(a)+".schedule", schedule, "also run at these times, whatever the thresholds",
				func(r *Rules, v cron.Schedule) { r.Timing[a].Schedule = v }))
	}
	return keys
}

// configKeys stand at the top of the file.
var configKeys = []key[Config]{
	newKey("version", formatVersion, "format of this file", func(*Config, int64) {}),
	newKey("state_dir", text, "where history and cooldowns are kept",
		func(c *Config, v string) { c.StateDir = c.localPath(v) }),
	newKey("listen", listenAddress, "address of the HTTP API and the status page, or off",
		func(c *Config, v string) { c.HTTP.Listen, c.HTTP.Chosen = v, true }),
	newKey("token_file", text, "a file with the token that the HTTP API asks for",
		func(c *Config, v string) { c.HTTP.TokenFile = c.localPath(v) }),
	newKey("min_free", sizeOrZero, "no rewrite takes a volume below this",
		func(c *Config, v int64) { c.MinFree = v }),
	newKey("timezone", timezone, "for windows and schedules",
		func(c *Config, v *time.Location) { c.Location = v }),
	newKey("workers", count(1), "tables worked on at once",
		func(c *Config, v int64) { c.Workers = int(min(v, 1024)) }),
	newKey("budget.write_rate", size, "bytes that upkeep may write a second, averaged over all jobs",
		func(c *Config, v int64) { c.WriteRate = v }),
	newKey("cluster.name", clusterName, "replicas of one name share work and state through triggers.nats",
		func(c *Config, v string) { c.Cluster.Name = v }),
	newKey("cluster.lease", leaseLength, "how long a replica may be silent before the others take its tables",
		func(c *Config, v time.Duration) { c.Cluster.Lease = v }),

	newKey("engine.python", text, "an interpreter that has pylance, in place of our own environment",
		func(c *Config, v string) { c.Engine.Python = c.interpreter(v) }),
	newKey("engine.follow", boolean, "install a Lance release newer than any we know, when a table needs it",
		func(c *Config, v bool) { c.Follow = v }),
	newKey("engine.memory_limit", size, "a worker is killed past this size",
		func(c *Config, v int64) { c.Engine.MemoryLimit = v }),
	newKey("engine.timeout", positiveDuration, "a worker is killed when one job takes this long",
		func(c *Config, v time.Duration) { c.Engine.Timeout = v }),
	newKey("engine.idle", duration, "a worker exits after this long without a job",
		func(c *Config, v time.Duration) { c.Engine.Idle = v }),
	newKey("engine.threads", count(1), "compute threads per worker",
		func(c *Config, v int64) { c.Engine.Threads = int(min(v, 1024)) }),
	newKey("engine.ray.address", rayAddress, "the Ray cluster that runs compactions and index builds",
		func(c *Config, v string) { c.Engine.RayAddress = v }),

	newKey("triggers.filesystem", boolean, "watch local tables for commits",
		func(c *Config, v bool) { c.Filesystem = v }),
	newKey("triggers.rescan", schedule, "when to find new tables and look at all of them",
		func(c *Config, v cron.Schedule) { c.Rescan = v }),
	newKey("triggers.nats.url", natsURL, "the NATS server to take commit events from",
		func(c *Config, v string) { c.NATS.URL = v }),
	newKey("triggers.nats.embedded", boolean, "serve that address ourselves",
		func(c *Config, v bool) { c.NATS.Embedded = v }),
	newKey("triggers.nats.subject_prefix", subject, "first part of every subject",
		func(c *Config, v string) { c.NATS.Prefix = v }),
	newKey("triggers.nats.credentials", text, "a NATS credentials file",
		func(c *Config, v string) { c.NATS.CredentialsFile = c.localPath(v) }),
	newKey("triggers.nats.token", text, "a NATS token", func(c *Config, v string) { c.NATS.Token = v }),
	newKey("triggers.nats.user", text, "a NATS user", func(c *Config, v string) { c.NATS.User = v }),
	newKey("triggers.nats.password", text, "that user's password", func(c *Config, v string) { c.NATS.Password = v }),
	newKey("triggers.nats.tls.ca", text, "certificate authority to trust",
		func(c *Config, v string) { c.NATS.TLS.CA = c.localPath(v) }),
	newKey("triggers.nats.tls.cert", text, "our certificate",
		func(c *Config, v string) { c.NATS.TLS.Cert = c.localPath(v) }),
	newKey("triggers.nats.tls.key", text, "its private key",
		func(c *Config, v string) { c.NATS.TLS.Key = c.localPath(v) }),
}

// Option is a key of one action, for a command to offer as a flag.
type Option struct{ Name, Kind, Help string }

// Options lists the keys that are particular to an action.
func Options(action Action) []Option {
	var options []Option
	for _, k := range actionKeys {
		if name, ok := strings.CutPrefix(k.path, string(action)+"."); ok {
			options = append(options, Option{name, k.kind, k.help})
		}
	}
	return options
}
