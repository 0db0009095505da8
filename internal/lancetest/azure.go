package lancetest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
)

const (
	azuriteRelease = "3.35.0"
	azureAccount   = "lancetest"
	azureKey       = "bGFuY2V0ZXN0LWtleS00ZjFjLTAwMDAw"
)

// Azure is Azurite.
var Azure = &Cloud{
	Name: "Azure", Scheme: "az", Secret: azureKey, variables: "AZURE_STORAGE_", start: startAzure,
	options: func(origin string) map[string]string {
		return map[string]string{
			"endpoint": origin + "/" + azureAccount, "allow_http": "true", "account_name": azureAccount, "account_key": azureKey,
		}
	},
}

func startAzure(t testing.TB, s *Server, notify notices) {
	t.Helper()
	var err error
	s.Origin, err = azurite()
	if err != nil {
		t.Fatalf("starting Azurite, which needs Node and npm: %v", err)
	}
	send(t, http.MethodPut, s.Origin+"/"+azureAccount+"/"+s.Bucket+"?restype=container&"+AzureSAS(t), "", func(*http.Request) {})
	s.publish(t, notify, func(key string) string {
		return fmt.Sprintf(`[{"eventType":"Microsoft.Storage.BlobCreated","subject":%q}]`,
			"/blobServices/default/containers/"+s.Bucket+"/blobs/"+key)
	})
}

// AzureSAS returns a shared access signature for the whole account.
func AzureSAS(t testing.TB) string {
	t.Helper()
	key, err := container.NewSharedKeyCredential(azureAccount, azureKey)
	must(t, err)
	signed, err := sas.AccountSignatureValues{
		Version: "2021-06-08", ExpiryTime: time.Now().Add(time.Hour).UTC(), Permissions: "rwdlac", ResourceTypes: "sco",
	}.SignWithSharedKey(key)
	must(t, err)
	return signed.Encode()
}

const azuriteScript = `process.stdin.on("end", process.exit).resume(); require("azurite/dist/src/blob/main.js")`

var azurite = sync.OnceValues(func() (string, error) {
	dir, err := prepareOnce("azurite-"+azuriteRelease, func(dir string) error {
		err := os.WriteFile(dir+"/serve.js", []byte(azuriteScript), 0o644)
		if err != nil {
			return err
		}
		return runIn(dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "azurite@"+azuriteRelease)
	})
	if err != nil {
		return "", err
	}
	cmd := exec.Command("node", "serve.js", "--blobHost", "127.0.0.1", "--blobPort", "0",
		"--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey)
	return serveAll(cmd, "/"+azureAccount+"/")
})
