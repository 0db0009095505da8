package bucket

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Options are a cloud's rules for storage_options. Each option has many spellings and one name.
// The name is the spelling that Lance prefers to its environment; given another, it picks one of the two at random.
type Options struct {
	// Prefixes may start any spelling, and start every variable that we read. The longest comes first.
	Prefixes []string
	// Checks has the cloud's own options, by name. Those of the connection come on top.
	Checks map[string]Check
	// Aliases lead from further spellings, without a prefix, to names.
	Aliases map[string]string
	// Foreign are spellings that are left to another cloud.
	Foreign []string
	// Identity are the options that decide who signs. They are replaced as a whole.
	Identity []string
	// Secret are the options whose values must not be shown.
	Secret []string
	// Unhonoured are options that Lance also takes from the environment, and that would lead it elsewhere
	// than us, or past the check that a version is new. Each is without a prefix, and has its one harmless value.
	Unhonoured map[string]string
	// Inherited are variables that the worker keeps, though they are options too.
	Inherited []string
	// Complete refuses options that lack their companions. It may be nil.
	Complete func(options map[string]string) error
	// Unresolved make Lance fail, rather than find a way of its own, when we cannot connect.
	Unresolved map[string]string
}

// bare gives a spelling in lower case and without its prefix.
func (o *Options) bare(spelling string) (bare string, prefixed bool) {
	spelling = strings.ToLower(spelling)
	for _, prefix := range o.Prefixes {
		bare, prefixed = strings.CutPrefix(spelling, prefix)
		if prefixed {
			break
		}
	}
	return bare, prefixed
}

// find gives a nil Check for a spelling that it does not know.
func (o *Options) find(spelling string) (string, Check) {
	if slices.Contains(o.Foreign, strings.ToLower(spelling)) {
		return "", nil
	}
	bare, _ := o.bare(spelling)
	names := []string{o.Aliases[bare], bare}
	for _, prefix := range o.Prefixes {
		names = append(names, prefix+bare)
	}
	for _, name := range names {
		if o.Checks[name] != nil {
			return name, o.Checks[name]
		}
		if connectionChecks[name] != nil {
			return name, connectionChecks[name]
		}
	}
	return "", nil
}

// Knows reports whether a spelling is one of the cloud's options.
func (o *Options) Knows(spelling string) bool {
	_, check := o.find(spelling)
	return check != nil
}

// Names lists the options, as an error offers them.
func (o *Options) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(o.Checks)), maps.Keys(connectionChecks))
	for i, name := range names {
		bare, _ := o.bare(name)
		if o.Knows(bare) {
			names[i] = bare
		}
	}
	slices.Sort(names)
	return names
}

// UnsupportedOption is the error for a storage option that is not among those offered.
func UnsupportedOption(spelling, offered string) error {
	return fmt.Errorf("the option %q is not supported, as lancekeeper could not follow it in the way that Lance does; "+
		"remove it, or use one of %s", spelling, offered)
}

// Check returns options under their names, or refuses them. Its errors repeat no value.
func (o *Options) Check(given map[string]string) (map[string]string, error) {
	options := map[string]string{}
	spelled := map[string]string{}
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, check := o.find(spelling)
		if check == nil {
			return nil, UnsupportedOption(spelling, strings.Join(o.Names(), ", "))
		}
		value, err := check(given[spelling])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spelling, err)
		}
		other, twice := spelled[name]
		if twice && options[name] != value {
			return nil, fmt.Errorf("%s and %s are one option with two values; keep one", other, spelling)
		}
		options[name] = value
		spelled[name] = spelling
	}
	if o.Complete == nil {
		return options, nil
	}
	return options, o.Complete(options)
}

func isOn(value string) bool { return value != "" && value != "false" }

// Settle returns the first of the names that options have, or "", and takes the others out.
func Settle(options map[string]string, names []string) (first string) {
	for _, name := range names {
		if first == "" && isOn(options[name]) {
			first = name
		} else {
			delete(options, name)
		}
	}
	return first
}

// Merge lays checked options over earlier ones.
func (o *Options) Merge(earlier, later map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, earlier)
	if slices.ContainsFunc(o.Identity, func(name string) bool { return isOn(later[name]) }) {
		maps.DeleteFunc(merged, func(name, _ string) bool { return slices.Contains(o.Identity, name) })
	}
	maps.Copy(merged, later)
	return merged
}

// Environment returns the cloud's variables that are set.
func (o *Options) Environment() map[string]string {
	variables := map[string]string{}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		_, ours := o.bare(variable)
		if ours && value != "" && variable == strings.ToUpper(variable) {
			variables[variable] = value
		}
	}
	return variables
}

// Fill checks given, and adds what the variables say and it does not.
func (o *Options) Fill(given, variables map[string]string) (map[string]string, error) {
	options, err := o.Check(given)
	if err != nil {
		return nil, err
	}
	ambient := map[string]string{}
	for variable, value := range variables {
		bare, _ := o.bare(variable)
		harmless, unhonoured := o.Unhonoured[bare]
		if unhonoured && value != harmless {
			return nil, fmt.Errorf("%s is not supported, as lancekeeper could not follow it in the way that Lance does; unset it", variable)
		}
		name, check := o.find(variable)
		if check != nil && options[name] == "" {
			ambient[variable] = value
		}
	}
	ambient, err = o.Check(ambient)
	if err != nil {
		return nil, err
	}
	return o.Merge(ambient, options), nil
}

// Overrides reports whether Lance would take an environment variable as an option.
func (o *Options) Overrides(variable string) bool {
	bare, _ := o.bare(variable)
	_, unhonoured := o.Unhonoured[bare]
	return (unhonoured || o.Knows(variable)) && !slices.Contains(o.Inherited, variable)
}

// Secrets returns the values among checked options that must not be shown.
func (o *Options) Secrets(options map[string]string) []string {
	var found []string
	for _, name := range o.Secret {
		found = append(found, options[name])
	}
	through, err := url.Parse(options[Proxy])
	if err == nil {
		password, _ := through.User.Password()
		found = append(found, password)
	}
	return slices.DeleteFunc(found, func(s string) bool { return s == "" })
}

// Hide takes the secrets out of what a server said. Servers can quote a request, token and all.
func (o *Options) Hide(text string, options map[string]string) string {
	for _, secret := range o.Secrets(options) {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}
