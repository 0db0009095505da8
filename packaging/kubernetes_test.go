package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"lancekeeper/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManifestFitsTheImage(t *testing.T) {
	image, err := os.ReadFile("../Containerfile")
	must(t, err)
	manifest, err := os.Open("kubernetes.yaml")
	must(t, err)
	defer manifest.Close()
	var configMap struct{ Data map[string]string }
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Ports []struct {
							Number int `yaml:"containerPort"`
						}
						Mounts []struct {
							Name string
							Path string `yaml:"mountPath"`
						} `yaml:"volumeMounts"`
					}
				}
			}
		}
	}
	documents := yaml.NewDecoder(manifest)
	must(t, documents.Decode(&configMap))
	must(t, documents.Decode(&deployment))
	container := deployment.Spec.Template.Spec.Containers[0]
	mounts := map[string]string{}
	for _, mount := range container.Mounts {
		mounts[mount.Name] = mount.Path
	}
	port := container.Ports[0].Number
	for _, want := range []string{
		fmt.Sprintf("%q]\n", mounts["policy"]+"/policy.yaml"), "STATE_DIRECTORY=" + mounts["state"] + "\n", fmt.Sprintln("EXPOSE", port),
	} {
		if !strings.Contains(string(image), want) {
			t.Errorf("the Containerfile lacks %s", want)
		}
	}

	dir := t.TempDir()
	text := strings.ReplaceAll(configMap.Data["policy.yaml"], mounts["policy"], dir)
	must(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(text), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte(strings.Repeat("0123", 16)+"\n"), 0o600))
	config, err := policy.Load(filepath.Join(dir, "policy.yaml"), nil)
	must(t, err)
	if config.Cluster.Name == "" || config.HTTP.Listen != fmt.Sprint("0.0.0.0:", port) {
		t.Errorf("the policy has the cluster %q and listens on %s", config.Cluster.Name, config.HTTP.Listen)
	}
}
