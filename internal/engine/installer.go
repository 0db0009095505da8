package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"go.uber.org/zap"
)

const venvAdvice = "with its venv module (Debian and Ubuntu: apt install python3-venv), or uv"

var progressLine = regexp.MustCompile(`^(Collecting|Downloading|Using cached|Installing|Successfully|Resolved|Prepared|Installed)`)

// source is where packages come from. The zero value is the package index.
type source struct {
	// wheels is a directory of them, which need the Python release in python.
	wheels, python string
}

func (from source) needs() string {
	if from.python != "" {
		return "Python " + from.python + ", which the bundle was made for,"
	}
	return "Python 3.10 or later"
}

// installer has the commands that make an environment and fill it.
type installer struct{ create, install []string }

func (v environment) build(ctx context.Context, from source, log *zap.Logger) error {
	commands, err := v.installer(ctx, from)
	if err != nil {
		return err
	}
	err = v.create(ctx, log, commands.create, from)
	if err != nil {
		return err
	}
	err = v.fetch(ctx, log, commands.install, lanceRequirement(v.version), from)
	if err != nil {
		return err
	}
	output, err := v.step(ctx, log, []string{v.python(), "-c", "import lance"})
	if err != nil {
		return fmt.Errorf("pylance was installed but does not load (%s); set engine.python to an interpreter in which it does",
			output.tail(2))
	}
	return os.WriteFile(filepath.Join(v.dir(), readyFile), nil, 0o644)
}

// addRay leaves the rest of the environment as it is, for workers that are using it.
func (v environment) addRay(ctx context.Context, version string, from source, log *zap.Logger) error {
	log.Info("installing Ray", zap.String("ray", version), zap.String("into", v.dir()))
	commands, err := v.installer(ctx, from)
	if err != nil {
		return err
	}
	if commands.install[0] == v.python() { // uv may have made the environment, without pip
		_, _ = v.step(ctx, log, []string{v.python(), "-m", "ensurepip"})
	}
	return v.fetch(ctx, log, commands.install, rayRequirement(version), from)
}

func (v environment) create(ctx context.Context, log *zap.Logger, command []string, from source) error {
	output, err := v.step(ctx, log, command)
	if err != nil {
		return fmt.Errorf("cannot make a Python environment (%s); install %s %s", output.tail(2), from.needs(), venvAdvice)
	}
	return nil
}

// fetch runs a command that installs or downloads, on one requirement.
func (v environment) fetch(ctx context.Context, log *zap.Logger, command []string, r requirement, from source) error {
	list := filepath.Join(v.dir(), "requirements.txt")
	err := os.WriteFile(list, r.list, 0o644)
	if err != nil {
		return err
	}
	command = append(command, "--only-binary", ":all:", "-r", list)
	if r.locked {
		command = append(command, "--require-hashes")
	} else {
		log.Warn("this release has no locked hashes; trusting the source of the packages",
			zap.String("package", r.name), zap.String("release", r.version))
	}
	if from.wheels != "" {
		command = append(command, "--no-index", "--find-links", from.wheels)
	}
	output, err := v.step(ctx, log, command)
	if err == nil {
		return nil
	}
	if from.wheels != "" {
		return fmt.Errorf("installing %s %s from the bundle failed (%s); check that the disk has room, "+
			"or make the bundle again with this lancekeeper on a host like this one", r.name, r.version, output.tail(4))
	}
	return fmt.Errorf("installing %s %s from the package index failed (%s); it needs 400 MB of disk, a wheel for this platform "+
		`and Python, and the network: without one, point PIP_INDEX_URL or UV_DEFAULT_INDEX at a mirror, `+
		`use "lancekeeper engine bundle", or set engine.python`, r.name, r.version, output.tail(4))
}

func (v environment) installer(ctx context.Context, from source) (installer, error) {
	uv, err := exec.LookPath("uv")
	if err == nil {
		commands := installer{
			create:  []string{uv, "venv", "--no-project", "--python", cmp.Or(from.python, ">=3.10"), v.dir()},
			install: []string{uv, "pip", "install", "--no-cache", "--compile-bytecode", "--python", v.python()},
		}
		if from.wheels != "" {
			commands.create = append(commands.create, "--offline")
		}
		return commands, nil
	}
	found := "none is on PATH"
	for _, name := range []string{"python3", "python3.14", "python3.13", "python3.12", "python3.11", "python3.10"} {
		out, err := exec.CommandContext(ctx, name, "--version").Output()
		if err != nil {
			continue
		}
		if from.suits(string(out)) {
			return installer{create: []string{name, "-m", "venv", v.dir()}, install: v.pip("install")}, nil
		}
		found = name + " is " + strings.TrimSpace(string(out))
	}
	needs := strings.TrimSuffix(from.needs(), ",")
	return installer{}, fmt.Errorf("it needs %s, and %s; install python3 %s, or set engine.python", needs, found, venvAdvice)
}

// suits takes what "python --version" prints.
func (from source) suits(banner string) bool {
	var minor int
	_, err := fmt.Sscanf(banner, "Python 3.%d", &minor)
	return err == nil && minor >= 10 && (from.python == "" || from.python == fmt.Sprintf("3.%d", minor))
}

func (v environment) pip(verb string) []string {
	return []string{v.python(), "-m", "pip", verb, "--no-cache-dir", "--no-input", "--disable-pip-version-check", "--retries", "2"}
}

func (v environment) step(ctx context.Context, log *zap.Logger, argv []string) (*lineLog, error) {
	output := &lineLog{emit: func(line string) {
		if progressLine.MatchString(line) {
			line, _, _ = strings.Cut(line, " (from -r")
			log.Info("install", zap.String("progress", line))
		}
	}}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = v.cache
	cmd.Env = pythonEnv(Options{})
	cmd.Stdout = output
	cmd.Stderr = output
	err := cmd.Run()
	if err != nil && output.tail(1) == "" {
		fmt.Fprintln(output, err)
	}
	return output, err
}
