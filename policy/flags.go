package policy

// SetKeep overrides prune.keep for every table, as the flag --keep does. Empty leaves it as it is.
func (c *Config) SetKeep(keep string, allowShort bool) error {
	if allowShort {
		allow := func(r *Rules) { r.Prune.AllowShortRetention = true }
		c.flags = append(c.flags, setting{"prune.allow_short_retention", flagOrigin, allow})
	}
	if keep == "" {
		return nil
	}
	key, _ := findKey(ruleKeys, "prune.keep")
	set, err := key.parse(&node{text: keep})
	if err != nil {
		return Problems{{Text: "--keep: " + err.Error()}}
	}
	c.flags = append(c.flags, setting{key.path, flagOrigin, set})
	return c.checkKeep()
}

// checkKeep fails only if no entry allows the value. Where some do, the other tables get an alert.
func (c *Config) checkKeep() error {
	var problems Problems
	for _, e := range c.entries {
		r := builtIn(c.Location)
		r.apply(c.defaults)
		r.apply(e.settings)
		r.apply(c.flags)
		problems = nil
		for _, short := range r.ShortRetention() {
			if short.Action == Prune {
				problems = Problems{{Text: "--keep: " + short.Text + " (the flag is --allow-short-retention)"}}
			}
		}
		if problems == nil {
			return nil
		}
	}
	return problems.err()
}
