package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Cluster holds the cluster keys. Name is empty for a daemon that works alone.
type Cluster struct {
	Name  string
	Lease time.Duration
}

var clusterNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

var clusterName = scalar("name", func(s string) (string, error) {
	if !clusterNamePattern.MatchString(s) {
		return "", errors.New("expected up to 64 letters, digits, hyphens and underscores, such as prod")
	}
	return s, nil
})

var leaseLength = scalar("duration", func(s string) (time.Duration, error) {
	length, err := parseDuration(s)
	if err == nil && length < time.Second {
		err = errors.New("expected a second or more; 30s outlasts the election of a NATS leader")
	}
	return length, err
})

func (l *loader) checkCluster(n *node) {
	switch {
	case n.shape != mapNode || len(n.pairs) == 0:
	case n.get("name").shape == nullNode:
		l.problem(n.line, "cluster needs a name, the same for all its replicas")
	case l.config.NATS.URL == "":
		l.problem(n.line, "replicas share their state through NATS; add triggers.nats with a url, or embedded: true")
	}
}

// Retention is a digest that is the same for policies that have the same tables, and would delete the same from them.
func (c *Config) Retention() string {
	digest := sha256.New()
	for _, e := range c.entries {
		r := builtIn(c.Location)
		r.apply(c.defaults)
		r.apply(e.settings)
		r.apply(c.flags)
		fmt.Fprintln(digest, e.root, e.glob, r.Observing, r.Prune.Keep, r.Prune.InheritedToo, r.Prune.KeepVersions,
			r.Sweep.EmptyAfter, r.Sweep.ExpiredAfter, r.Snapshots.Hourly, r.Snapshots.Daily, r.Snapshots.Weekly, r.Snapshots.Monthly,
			r.Timing[Prune].Disabled, r.Timing[Sweep].Disabled, r.Timing[Snapshot].Disabled)
		for _, x := range e.exclude {
			fmt.Fprintln(digest, x.text)
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}
