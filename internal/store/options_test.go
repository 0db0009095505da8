package store_test

import (
	"maps"
	"strings"
	"testing"

	"lancekeeper/internal/store"
)

func TestEachCloudsOptionsGetTheNameThatLancePrefers(t *testing.T) {
	got, err := store.CheckOptions(map[string]string{
		"region": "eu-west-1", "ACCOUNT_NAME": "acme", "sas_token": "?sv=1&sig=a+b/c=", "service_account_path": "/key.json",
		"timeout": "5s",
	})
	want := map[string]string{
		"aws_region": "eu-west-1", "azure_storage_account_name": "acme", "azure_storage_sas_key": "sig=a%2Bb%2Fc%3D&sv=1",
		"google_service_account": "/key.json", "timeout": "5000ms",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMistakenOptionsNameTheFixAndNoValue(t *testing.T) {
	for _, c := range []struct{ name, value, says string }{
		{"account_key", "DefaultEndpointsProtocol=https;AccountKey=hunter2", "not a connection string"},
		{"sas_token", "https://acme.blob.core.windows.net/?sig=hunter2", "not a whole URL"},
		{"account_name", "hunter2.blob.core.windows.net", "small letters and digits"},
		{"service_account", `{"private_key": "hunter2"}`, "goes in service_account_key"},
		{"service_account_key", "/keys/hunter2.json", "goes in service_account"},
		{"use_emulator", "hunter2", "not supported"},
	} {
		_, err := store.CheckOptions(map[string]string{c.name: c.value})
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", c.name, err)
		}
	}
}

func TestLaterCredentialsReplaceOnlyTheirOwnClouds(t *testing.T) {
	earlier, err := store.CheckOptions(map[string]string{"account_name": "acme", "account_key": "a2V5", "storage_token": "t"})
	check(t, err)
	later, err := store.CheckOptions(map[string]string{"sas_token": "sig=s"})
	check(t, err)
	want := map[string]string{"azure_storage_account_name": "acme", "azure_storage_sas_key": "sig=s", "google_storage_token": "t"}
	if got := store.MergeOptions(earlier, later); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
