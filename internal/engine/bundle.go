package engine

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"go.uber.org/zap"
)

// A bundle is a tar file of wheels, with this file to say what they are.
const labelFile = "bundle.json"

type bundleLabel struct {
	Packages
	// Wheels suit one platform and one Python release, such as "3.11".
	Platform string `json:"platform"`
	Python   string `json:"python"`
}

const thisPlatform = runtime.GOOS + "/" + runtime.GOARCH

var pythonRelease = regexp.MustCompile(`^3\.\d+$`)

// Bundle downloads the packages into one file, for FromBundle on a host of
// the same platform and Python release.
func Bundle(ctx context.Context, file string, packages Packages, log *zap.Logger) error {
	packages, err := packages.exact()
	if err != nil {
		return err
	}
	// Made first, so that a bad path fails before the download.
	out, err := os.CreateTemp(filepath.Dir(file), ".lancekeeper-bundle-*")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	work, err := newScratch()
	if err != nil {
		return err
	}
	defer work.remove()
	wheels := filepath.Join(work.path, "wheels")
	err = download(ctx, environment{work.path, packages.Lance}, wheels, packages, log)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	archive := tar.NewWriter(out)
	err = errors.Join(archive.AddFS(os.DirFS(wheels)), archive.Close(), out.Chmod(0o644), out.Close())
	if err != nil {
		return err
	}
	return os.Rename(out.Name(), file)
}

// download uses pip, in a throwaway environment, because uv cannot save wheels.
func download(ctx context.Context, v environment, wheels string, packages Packages, log *zap.Logger) error {
	commands, err := v.installer(ctx, source{})
	if err != nil {
		return err
	}
	if filepath.Base(commands.create[0]) == "uv" {
		commands.create = append(commands.create, "--seed")
	}
	err = v.create(ctx, log, commands.create, source{})
	if err != nil {
		return err
	}
	wanted := []requirement{lanceRequirement(packages.Lance)}
	if packages.Ray != "" {
		wanted = append(wanted, rayRequirement(packages.Ray))
	}
	for _, r := range wanted {
		err = v.fetch(ctx, log, append(v.pip("download"), "--dest", wheels), r, source{})
		if err != nil {
			return err
		}
	}
	python, err := exec.CommandContext(ctx, v.python(), "-I", "-c", "import sys; print(*sys.version_info[:2], sep='.')").Output()
	if err != nil {
		return err
	}
	label := bundleLabel{packages, thisPlatform, strings.TrimSpace(string(python))}
	log.Info("bundling", zap.String("platform", label.Platform), zap.String("python", label.Python))
	text, err := json.Marshal(label)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(wheels, labelFile), text, 0o644)
}

// FromBundle installs without a network. The wheels of the locked releases
// are checked against the hashes in this binary, not against the bundle's word.
func (how Installation) FromBundle(ctx context.Context, file string, log *zap.Logger) error {
	work, err := newScratch()
	if err != nil {
		return err
	}
	defer work.remove()
	label, err := unpack(file, work.path)
	if err != nil {
		return err
	}
	if label.Platform != thisPlatform {
		return fmt.Errorf("%s was made for %s, and this host is %s; make the bundle on a host like this one",
			file, label.Platform, thisPlatform)
	}
	return how.install(ctx, label.Packages, source{work.path, label.Python}, log)
}

func unpack(file, dir string) (bundleLabel, error) {
	var label bundleLabel
	in, err := os.Open(file)
	if err != nil {
		return label, err
	}
	defer in.Close()
	archive := tar.NewReader(in)
	for err == nil {
		err = unpackNext(archive, dir, &label)
	}
	_, local := errors.AsType[*os.PathError](err)
	if local {
		return label, err
	}
	if !errors.Is(err, io.EOF) || !pythonRelease.MatchString(label.Python) {
		return label, fmt.Errorf(`%s is not a whole engine bundle; copy it again, or make one with "lancekeeper engine bundle"`, file)
	}
	return label, nil
}

func unpackNext(archive *tar.Reader, dir string, label *bundleLabel) error {
	header, err := archive.Next()
	switch {
	case err != nil:
		return err
	case header.Name == labelFile:
		return json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(label)
	case strings.HasSuffix(header.Name, ".whl"):
		return save(archive, filepath.Join(dir, filepath.Base(header.Name)))
	}
	return nil
}

func save(from io.Reader, path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, from)
	return errors.Join(err, out.Close())
}
