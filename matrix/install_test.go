package matrix

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

// installed returns a directory in the engine's cache, which the command fills on first need. The key names its content.
func installed(t *testing.T, key string, command func(dir string) []string) string {
	cache, err := engine.CacheDir()
	must(t, err)
	dir := filepath.Join(cache, fmt.Sprintf("client-%.4x", sha256.Sum256([]byte(key))))
	_, err = os.Stat(dir)
	if err == nil {
		return dir
	}
	must(t, os.MkdirAll(cache, 0o755))
	fresh, err := os.MkdirTemp(cache, "client-new-")
	must(t, err)
	defer os.RemoveAll(fresh)
	argv := command(fresh)
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	err = os.Rename(fresh, dir)
	if !os.IsExist(err) { // another run may have won
		must(t, err)
	}
	return dir
}

func lanceDB(version string) func(*testing.T) *exec.Cmd {
	return func(t *testing.T) *exec.Cmd {
		return exec.Command(lancetest.LanceDB(t, version).Python(), "drivers/lancedb_client.py")
	}
}

// python runs a driver with the given packages and no others.
func python(driver string, requirements ...string) func(*testing.T) *exec.Cmd {
	return func(t *testing.T) *exec.Cmd {
		release, err := exec.Command("python3", "--version").Output()
		must(t, err)
		dir := installed(t, fmt.Sprint(string(release), requirements), func(dir string) []string {
			return append([]string{"python3", "-m", "pip", "install", "--disable-pip-version-check", "--target", dir}, requirements...)
		})
		cmd := exec.Command("python3", "-S", filepath.Join("drivers", driver))
		cmd.Env = append(os.Environ(), "PYTHONPATH="+dir)
		return cmd
	}
}

var nodePlatforms = map[string]string{"linux/amd64": "linux-x64-gnu", "linux/arm64": "linux-arm64-gnu", "darwin/arm64": "darwin-arm64"}

func node(version string) func(*testing.T) *exec.Cmd {
	return func(t *testing.T) *exec.Cmd {
		// The native part is named, since the other optional packages are large runtimes for models.
		native := "@lancedb/lancedb-" + nodePlatforms[runtime.GOOS+"/"+runtime.GOARCH]
		packages := []string{"@lancedb/lancedb@" + version, native + "@" + version, "apache-arrow@18.1.0"}
		dir := installed(t, fmt.Sprint(packages), func(dir string) []string {
			flags := []string{"npm", "install", "--prefix", dir, "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund"}
			return append(flags, packages...)
		})
		cmd := exec.Command("node", "drivers/client.cjs")
		cmd.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
		return cmd
	}
}

func jvm(t *testing.T) *exec.Cmd {
	pom, err := os.ReadFile("drivers/pom.xml")
	must(t, err)
	dir := installed(t, string(pom), func(dir string) []string {
		goal := "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
		return []string{"mvn", "--batch-mode", "--file", "drivers/pom.xml", goal, "-DoutputDirectory=" + dir}
	})
	return exec.Command("java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-Djava.io.tmpdir="+t.TempDir(),
		"--class-path", filepath.Join(dir, "*"), "drivers/Client.java")
}
