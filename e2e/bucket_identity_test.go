package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

const (
	tokenSeconds = 3
	// proof is what an identity shows to the issuer.
	proof = "proof-91be"
)

// issuer gives out numbered tokens, in an answer that suits each of Azure's and Google's protocols.
type issuer struct {
	plain, encrypted *httptest.Server
	issued           atomic.Int64
	// margin is added to each token's life, for a client that gives a token up that many seconds early.
	margin atomic.Int64
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.plain = httptest.NewServer(i)
	i.encrypted = httptest.NewTLSServer(i)
	t.Cleanup(i.plain.Close)
	t.Cleanup(i.encrypted.Close)
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	request, _ := httputil.DumpRequest(r, true)
	switch {
	case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
		fmt.Fprintf(w, `{"issuer": "%s/v2.0", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/oauth2/v2.0/token"}`,
			i.encrypted.URL+"/tenant")
	case strings.Contains(string(request), proof) || r.Header.Get("Metadata-Flavor") == "Google":
		life := tokenSeconds + i.margin.Load()
		fmt.Fprintf(w, `{"access_token": "issued-%d", "token_type": "Bearer", "expires_in": %d, "expires_on": "%d"}`,
			i.issued.Add(1), life, time.Now().Unix()+life)
	default:
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
	}
}

func (h *bucketHost) writeFile(name, text string) string {
	must(h.t, os.WriteFile(h.dir+"/"+name, []byte(text), 0o600))
	return h.dir + "/" + name
}

// setIdentity puts other options in place of the account's secret.
func (h *bucketHost) setIdentity(identity map[string]string) {
	for name, value := range h.proxy.Options() {
		if value != h.server.Secret {
			identity[name] = value
		}
	}
	options, err := json.Marshal(identity)
	must(h.t, err)
	h.setPolicyWith(string(options), "")
}

// admit gives a request the credentials that the server knows.
func (h *bucketHost) admit(r *http.Request) {
	r.Header.Set("Authorization", "Bearer "+h.server.Secret)
	if h.server.Cloud == lancetest.Azure {
		r.Header.Del("Authorization")
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+lancetest.AzureSAS(h.t), "&")
	}
}

// compactsAndTellsNo fails unless a compaction succeeds, and keeps a secret to itself.
func (h *bucketHost) compactsAndTellsNo(tb *lancetest.Table, secret string) {
	h.t.Helper()
	said := h.do(0, "compact", tb.Path, "--log-level", "debug") + fmt.Sprint(h.runs(policy.Compact))
	fragments := h.inspect(tb.Path).Fragments
	if strings.Contains(said, secret) || fragments != 1 {
		h.t.Errorf("%d fragments, after:\n%s", fragments, said)
	}
	tb.Check(h.t)
}

func TestTokensThatExpireDuringAJobAreRenewed(t *testing.T) {
	for _, c := range []struct {
		name  string
		cloud *lancetest.Cloud
		env   func(*bucketHost, *issuer) []string
	}{
		{"an Azure client secret", lancetest.Azure, func(*bucketHost, *issuer) []string {
			return []string{"AZURE_CLIENT_ID=client", "AZURE_TENANT_ID=tenant", "AZURE_CLIENT_SECRET=" + proof}
		}},
		{"an Azure workload identity", lancetest.Azure, func(h *bucketHost, _ *issuer) []string {
			return []string{"AZURE_CLIENT_ID=client", "AZURE_TENANT_ID=tenant", "AZURE_FEDERATED_TOKEN_FILE=" + h.writeFile("token", proof)}
		}},
		{"an Azure managed identity", lancetest.Azure, func(*bucketHost, *issuer) []string { return nil }},
		{"Google's metadata server", lancetest.GCS, func(*bucketHost, *issuer) []string { return nil }},
		{"a Google external account", lancetest.GCS, func(h *bucketHost, i *issuer) []string {
			i.margin.Store(120)
			account := fmt.Sprintf(`{"type": "external_account", "audience": "pool", "token_url": %q,
				"subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
				"credential_source": {"file": %q, "format": {"type": "text"}}}`,
				i.plain.URL+"/exchange", h.writeFile("token", proof))
			return []string{"GOOGLE_APPLICATION_CREDENTIALS=" + h.writeFile("account.json", account)}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newBucketHost(t, c.cloud.Start(t))
			tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
			i := newIssuer(t)
			// Every chain ends at the issuer, so that nothing asks a real metadata address.
			address := i.plain.Listener.Addr().String()
			h.env = append(h.env, "HOME="+h.dir, "GCE_METADATA_HOST="+address, "GCE_METADATA_IP="+address,
				"IDENTITY_ENDPOINT="+i.plain.URL, "IDENTITY_HEADER="+proof, "AZURE_AUTHORITY_HOST="+i.encrypted.URL)
			h.env = append(h.env, c.env(h, i)...)
			h.setIdentity(map[string]string{"allow_invalid_certificates": "true"})

			var expired atomic.Int64
			outlast := sync.OnceFunc(func() {
				last := i.issued.Load()
				time.Sleep((tokenSeconds + 1) * time.Second)
				expired.Store(last)
			})
			h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				var token int64
				_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer issued-%d", &token)
				// The margin is Lance's. Our own requests, which go by the JSON API, may use a token to its end.
				stillGood := token > 0 && i.margin.Load() > 0 && strings.Contains(r.URL.Path, "/storage/v1/")
				if token <= expired.Load() && !stillGood {
					t.Errorf("%s %s came with %q", r.Method, r.URL, r.Header.Get("Authorization"))
				}
				if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/data/") {
					outlast()
				}
				h.admit(r)
				server.ServeHTTP(w, r)
			})
			h.compactsAndTellsNo(tb, proof)
			if expired.Load() == 0 {
				t.Error("no token expired")
			}
		})
	}
}

func TestAnAzureSignatureWorksAndStaysOutOfErrors(t *testing.T) {
	h := newBucketHost(t, lancetest.Azure.Start(t))
	tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
	signed := lancetest.AzureSAS(t)
	_, signature, _ := strings.Cut(signed, "sig=")
	signature = strings.NewReplacer("%2B", "", "%2F", "").Replace(signature)
	h.setIdentity(map[string]string{"sas_token": "?" + signed, "client_max_retries": "0"})
	for _, refused := range []string{"/data/", "/"} {
		h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.Contains(r.URL.Path, refused) {
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		})
		said := h.do(1, "compact", tb.Path, "--log-level", "debug")
		if strings.Contains(strings.NewReplacer("%2B", "", "%2F", "", "+", "", "/", "").Replace(said), signature[:20]) {
			t.Errorf("the signature shows:\n%s", said)
		}
	}
	h.proxy.Inject(nil)
	h.compactsAndTellsNo(tb, signed)
}

func TestAGoogleServiceAccountSignsItsOwnTokens(t *testing.T) {
	h := newBucketHost(t, lancetest.GCS.Start(t))
	tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	account := fmt.Sprintf(`{"type": "service_account", "client_email": "keeper@example.invalid",
		"private_key_id": "1", "private_key": %q}`,
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
	h.setIdentity(map[string]string{"service_account_key": account})
	publicKey := func(*jwt.Token) (any, error) { return &key.PublicKey, nil }
	h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), publicKey)
		if err != nil {
			t.Errorf("%s %s is not signed by the account", r.Method, r.URL)
		}
		h.admit(r)
		server.ServeHTTP(w, r)
	})
	h.compactsAndTellsNo(tb, "PRIVATE KEY")
}
