package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"lancekeeper/policy"
)

const settings = `
state_dir: state
workers: 3
min_free: 2GiB
timezone: Europe/Paris
listen: 127.0.0.1:9999
engine: {python: /opt/venv/bin/python, memory_limit: 1GiB, timeout: 30m, idle: 10s, threads: 2, ray: {address: "ray://head:10001"}}
triggers:
  filesystem: false
  rescan: "@every 5m"
  nats: {url: "nats://127.0.0.1:4333", user: keeper, password: secret, subject_prefix: team}
defaults:
  cooldown: 2m
  compact: {cooldown: 30s}
  remap: {enabled: false}
  optimize_indices: {max_delay: 20m}
  prune: {keep: 3d, keep_versions: 5}
  sweep: {empty_after: 2h}
  indices: [{column: id, type: btree}]
tables:
  - path: ROOT
    exclude: ["scratch/**"]
`

func load(text string) (*policy.Config, error) {
	text = strings.ReplaceAll(text, "ROOT", root)
	check(os.WriteFile("policy.yaml", []byte(text), 0o600))
	return policy.Load(workDir+"/policy.yaml", nil)
}

func usePolicy() {
	config := must(load(settings))
	say("config", config.StateDir, config.StateDirNamed(), config.Workers, config.MinFree, config.Location, config.Filesystem)
	say("rescan", config.Rescan.Next(time.Unix(0, 0)).Unix())

	var engine policy.Engine = config.Engine
	say("engine", engine.Python, engine.MemoryLimit, engine.Timeout, engine.Idle, engine.Threads, engine.RayAddress)
	var http policy.HTTP = config.HTTP
	say("http", http.Listen, http.Chosen, http.Loopback(), http.TokenFile == "")
	var nats policy.NATS = config.NATS
	say("nats", nats.URL, nats.Embedded, nats.Prefix, nats.User, nats.Password, policy.DefaultNATSURL)
	say("nats unset", nats.Token+nats.CredentialsFile+nats.TLS.CA+nats.TLS.Cert+nats.TLS.Key == "")

	uri := root + "/t.lance"
	tables, _, err := config.Discover(context.Background())
	say("discover", config.Roots(), tables, err, config.Store(uri).URI())
	say("covers", config.Covers(uri), config.Covers(root+"/scratch/t.lance"), config.MayHold(root), config.MayHold("/elsewhere"))
	useRules(config.Rules(uri))
	useRequests(func() *policy.Rules { return config.Rules(uri) })
	say("roots alone", must(policy.Load("", []string{root})).Rules(uri).KeepIsSet())
}

func useRules(rules *policy.Rules) {
	age, sweeps := rules.Sweeps()
	say("rules", rules.Keep(), rules.KeepIsSet(), rules.KeptVersions(), rules.ShortestCooldown(), age, sweeps)
	say("rules", rules.ObserveOnly(), rules.DeclaresIndices())
	for _, action := range policy.Actions {
		say("action", must(policy.ParseAction(string(action))), action.Deletes())
		say("action", action, rules.Enabled(action), rules.Asked(action), rules.Cooldown(action), rules.CatchUp(action))
		sayOptions(string(action), policy.Options(action))
	}
	sayOptions("index", policy.IndexOptions())
	say("names", policy.Compact, policy.CreateIndex, policy.OptimizeIndices, policy.Remap, policy.Prune, policy.Sweep)
}

func sayOptions(of string, options []policy.Option) {
	for _, option := range options {
		say("option", of, option.Name, option.Kind, option.Help != "")
	}
}

func useRequests(fresh func() *policy.Rules) {
	rules := fresh()
	rules.Only(policy.Prune, policy.Sweep)
	rules.IgnoreCooldown()
	say("only", rules.Asked(policy.Prune), rules.Asked(policy.Compact), fresh().Asked(policy.Compact))

	rules = fresh()
	say("now", rules.Now(policy.Prune, map[string]string{"keep": "1h"}), rules.Keep(), rules.Asked(policy.Sweep), fresh().Keep())
	say("now", fresh().Now(policy.Prune, map[string]string{"colour": "red"}))
	say("one index", fresh().OneIndex(map[string]string{"column": "text", "type": "fts"}, []string{"stem=true"}))
	say("one index", fresh().OneIndex(map[string]string{"column": "text"}, nil))
}

func useProblems() {
	_, err := load("tables: [ROOT]\nworkrs: 2\n")
	var problems policy.Problems
	say("problems", errors.As(err, &problems), problems.Error())
	var first policy.Problem = problems[0]
	say("problem", first.File, first.Line, first.Text, first.String(), asJSON(first))
}
