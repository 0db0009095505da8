package policy

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Config is a loaded policy file.
type Config struct {
	StateDir string
	Location *time.Location
	Workers  int
	MinFree  int64
	// WriteRate is budget.write_rate in bytes a second, or 0 for no limit.
	WriteRate int64
	HTTP      HTTP
	Engine    Engine
	// Follow is engine.follow.
	Follow     bool
	Filesystem bool
	// Rescan is nil when switched off.
	Rescan  cron.Schedule
	NATS    NATS
	Cluster Cluster

	// base is where relative paths start.
	base     string
	defaults []setting
	// flags come from the command line, and override every entry.
	flags   []setting
	entries []entry
	lookup  lookup
}

// Engine holds the engine keys.
type Engine struct {
	Python      string
	MemoryLimit int64
	Timeout     time.Duration
	Idle        time.Duration
	Threads     int
	RayAddress  string
}

// NATS holds the triggers.nats keys. URL is empty without that trigger.
type NATS struct {
	URL                                    string
	Embedded                               bool
	Prefix                                 string
	CredentialsFile, Token, User, Password string
	TLS                                    struct{ CA, Cert, Key string }
	// StoreDir is where an embedded server keeps a cluster's state. It is empty without one.
	StoreDir string
}

// DefaultNATSURL is where an embedded server listens unless told otherwise.
const DefaultNATSURL = "nats://127.0.0.1:4222"

// Load reads a policy file, if one is named, and adds the roots to its tables.
// A bad policy gives Problems.
func Load(file string, roots []string) (*Config, error) {
	workDir, _ := os.Getwd() // if that fails, relative paths are refused
	l := &loader{file: file, anchors: map[string]*node{}, config: &Config{
		Location: time.Local, Workers: 1, Filesystem: true, Rescan: cron.Every(10 * time.Minute),
		Engine: Engine{MemoryLimit: builtInMemoryLimit(), Timeout: time.Hour, Idle: 70 * time.Second}, // idle outlasts the usual cooldown
		NATS:   NATS{Prefix: "lance"}, Cluster: Cluster{Lease: 30 * time.Second},
		HTTP: HTTP{Listen: "127.0.0.1:9475"}, MinFree: 1 << 30,
		base: workDir,
	}}
	for _, root := range roots {
		e, err := l.config.newEntry(root)
		if err != nil {
			l.problems = append(l.problems, Problem{Text: "root: " + err.Error()})
		}
		e.origin = flagOrigin
		l.config.entries = append(l.config.entries, e)
	}
	if file != "" {
		l.config.base = filepath.Dir(l.config.localPath(file))
		if data, err := readLimited(file); err != nil {
			l.problems = append(l.problems, Problem{Text: "cannot read the policy file: " + err.Error()})
		} else {
			l.load(data)
		}
	}
	if l.config.StateDir == "" {
		l.config.StateDir = defaultStateDir()
	}
	if l.config.Cluster.Name != "" && l.config.NATS.Embedded {
		l.config.NATS.StoreDir = l.config.StateDir
	}
	if len(l.problems) > 0 {
		return nil, l.sortedProblems()
	}
	l.config.lookup = newLookup(l.config.entries)
	return l.config, nil
}

func readLimited(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

// defaultStateDir is empty for a user without a home.
func defaultStateDir() string {
	dir, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	if dir != "" {
		return dir
	}
	dir = os.Getenv("XDG_STATE_HOME")
	if filepath.IsAbs(dir) {
		return filepath.Join(dir, "lancekeeper")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "lancekeeper")
	}
	return ""
}

func expandHome(path string) string {
	home, err := os.UserHomeDir()
	if err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// interpreter leaves a bare name to be found on PATH.
func (c *Config) interpreter(name string) string {
	if !strings.Contains(name, "/") {
		return name
	}
	return c.localPath(name)
}

// localPath keeps symbolic links, by which a virtual environment's interpreter
// finds its packages.
func (c *Config) localPath(path string) string {
	path = expandHome(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.base, path)
}
