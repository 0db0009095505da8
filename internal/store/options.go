package store

import (
	"maps"
	"slices"
	"strings"

	"lancekeeper/internal/store/bucket"
)

// A policy's defaults serve all its tables, so one map may hold the options of
// several clouds. Each cloud sees only those that it knows.

// CheckOptions returns storage options under one name each, or refuses them.
func CheckOptions(given map[string]string) (map[string]string, error) {
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		if !knownOption(spelling) {
			return nil, unsupportedOption(spelling)
		}
	}
	checked := map[string]string{}
	for _, cloud := range clouds {
		options, err := cloud.Options.Check(optionsFor(cloud, given))
		if err != nil {
			return nil, err
		}
		maps.Copy(checked, options)
	}
	return checked, nil
}

func knownOption(spelling string) bool {
	return slices.ContainsFunc(clouds, func(cloud *bucket.Cloud) bool { return cloud.Options.Knows(spelling) })
}

func unsupportedOption(spelling string) error {
	var offers []string
	for _, cloud := range clouds {
		offers = append(offers, "these for "+cloud.Scheme+"://: "+strings.Join(cloud.Options.Names(), ", "))
	}
	return bucket.UnsupportedOption(spelling, strings.Join(offers, "; or "))
}

// optionsFor leaves out what only other clouds know. What none knows stays, for the cloud to refuse.
func optionsFor(cloud *bucket.Cloud, all map[string]string) map[string]string {
	options := maps.Clone(all)
	maps.DeleteFunc(options, func(spelling, _ string) bool { return !cloud.Options.Knows(spelling) && knownOption(spelling) })
	return options
}

// MergeOptions lays checked options over earlier ones. Credentials are replaced as a whole.
func MergeOptions(earlier, later map[string]string) map[string]string {
	merged := map[string]string{}
	for _, cloud := range clouds {
		maps.Copy(merged, cloud.Options.Merge(optionsFor(cloud, earlier), optionsFor(cloud, later)))
	}
	return merged
}

// Overrides reports whether Lance would take an environment entry as a storage
// option. A worker must not inherit those: Options alone says where it goes.
func Overrides(entry string) bool {
	variable, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(clouds, func(cloud *bucket.Cloud) bool { return cloud.Options.Overrides(variable) })
}

// Secrets returns the values among Options that must not be shown.
func Secrets(options map[string]string) []string {
	var secrets []string
	for _, cloud := range clouds {
		secrets = append(secrets, cloud.Options.Secrets(options)...)
	}
	return secrets
}
